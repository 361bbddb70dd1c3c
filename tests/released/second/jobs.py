"""Extractions whose ledger, recording and results, beside this file, were written by 560980c."""

from tests.support.orders import FIELDS, order, pile

TEXTS = [
    "Mandad 4 gomas.",
    "Soy ana@example.com, tel. 612 34 56 78: 12 tizas para mañana",
    "¿Hay reunión hoy?",
    "Faltan 50 folios",
    "3 reglas, mal escrito",
]
MANY_EXAMPLES = [(text, order("gomas", number % 20 + 1)) for number, text in enumerate(pile(40))]
LONG = "\n\n".join(f"Aula {100 + number}. {'Sin novedad. ' * 200}Faltan {number + 1} lápices." for number in range(7))

JOBS = {
    "plain": (TEXTS, FIELDS, {}),
    "instructed": (TEXTS, FIELDS, {"examples": MANY_EXAMPLES[:3], "instructions": "Only supplies.", "mask": False}),
    "many examples": (TEXTS, FIELDS, {"examples": MANY_EXAMPLES}),
    "packed": (pile(6, 500), FIELDS, {"pack": 3}),
    "dated": (TEXTS, f"{FIELDS}, due:date?", {"reference_date": "2026-03-04"}),
    "chunked": ([LONG, "2 gomas y 3 tizas"], FIELDS, {"many": True}),
}
