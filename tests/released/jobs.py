"""The jobs that the release ran, each with the replies that its scripted model gave."""

import json
from datetime import date, time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import cotejar
from tests.support.planning import example, planner
from tests.support.scripted import Say

HERE = Path(__file__).parent
FIELDS = "item:str, quantity:int 1..20, urgent:bool"
WRITTEN_ON = "2026-03-04"


class Booking(BaseModel):
    code: str
    people: int
    day: date
    at: time
    deposit: float | None
    place: Literal["terraza", "salón", "barra"]
    high_chair: bool


def order(item, quantity, urgent=False):
    return {"item": item, "quantity": quantity, "urgent": urgent}


def records(*listed):
    return {"records": list(listed)}


def read(outcome):
    return {"records": [record.data for record in outcome.records], "reason": outcome.reason, "status": outcome.status}


def extraction(texts, fields=FIELDS, **options):
    return lambda **run: [read(one) for one in cotejar.extract(texts, fields, **options, **run).outcomes]


def code(**run):
    result = cotejar.code("Print the sum of the numbers from 1 to 10.", **run)
    return [result.status, result.final_code, result.response, len(result.iteration_history)]


def plan(**run):
    result = cotejar.plan(example("villains")[0], **run)
    return [result.verdict, result.final_plan, result.error]


def chat(**run):
    result = cotejar.chat_json("List the rooms of the first floor.", **run)
    return [result.value, result.method, result.error]


_ROOMS = json.dumps({"rooms": ["library", "music room", "laboratory", "staff room"]})
_LINE = {"quantity": 3, "price": 12.5}
LABELS = [
    {"text": "Faltan 7 pinceles, es urgente", "expected": order("pinceles", 7, True)},
    {"text": "Two staplers for room 14, please.", "expected": order("staplers", 2)},
    {"text": "Nos vemos el lunes en la sala de profesores", "expected": None},
]
UNNAMED_FIELDS = "product:str, units:int"
UNNAMED_LABEL = {"text": "Traed 9 sillas", "expected": {"product": "sillas", "units": 9}}

JOBS = {
    "plain": (
        extraction(["Mandad 4 gomas.", "¿Hay reunión hoy?", "Faltan 50 folios"]),
        [records(order("gomas", 4)), records(), records(order("folios", 50))],
    ),
    "dated": (
        extraction(["5 mapas para el viernes"], f"{FIELDS}, due:date?", reference_date=WRITTEN_ON),
        [records(order("mapas", 5) | {"due": "2026-03-06"})],
    ),
    "many": (extraction(["2 gomas y 3 tizas"], many=True), [records(order("gomas", 2), order("tizas", 3))]),
    "examples": (
        extraction(["Six rulers, please."], examples=LABELS, instructions="Only supplies."),
        [records(order("rulers", 6))],
    ),
    "repaired": (extraction(["Mandad 3 reglas"]), [records(order("reglas", "tres")), records(order("reglas", 3))]),
    "read again for a rule": (
        extraction(
            ["3 cajas a 12,50, en total 37,50. Entrega 50."],
            "quantity:int, price:float, amount:float",
            rules=["amount == quantity * price"],
        ),
        [records(_LINE | {"amount": 50}), records(_LINE | {"amount": 37.5})],
    ),
    "masked": (
        extraction(["Soy ana@example.com, tel. 612 34 56 78: 12 tizas"], f"{FIELDS}, mail:email"),
        [records(order("tizas", 12) | {"mail": "[EMAIL_X1]"})],
    ),
    "packed": (
        extraction(["Faltan 8 sobres", "Gracias por todo"], pack=2),
        [{"messages": [{"message": 1, **records(order("sobres", 8))}, {"message": 2, **records()}]}],
    ),
    "code": (code, ["```python\nprint(total)\n```", "```python\nprint(sum(range(11)))\n```"]),
    "plan": (plan, [planner(constraints=records(example("villains")[1]), synthesis="It can't be done.")]),
    "chat_json": (chat, [Say(_ROOMS[:42], stop="length"), _ROOMS[10:]]),
}
# The release took this job's examples from the task's labels, unasked.
FROM_LABELS = extraction(["Necesitamos 11 carpetas"], task="pedidos")

# What went into the workbook: a text is known by its row, by its id, by its Message-ID, or by its sender and time.
_MONDAY = HERE.parents[1] / "examples" / "inbox" / "monday"
APPENDS = [
    ([HERE / "rows.csv"], [order("tizas", 3), order("tizas", 3), order("folders", 10)]),
    ([HERE / "ids.csv", "--id-column", "id"], [order("mapas", 2), order("sobres", 9)]),
    ([_MONDAY / "luis.eml"], [order("gomas", 4)]),
    ([_MONDAY / "chat.txt"], [order("rotuladores", 6)]),
]


def drafts(texts):
    """What the stored reader makes of each text, however unsure it is."""
    reader = cotejar.Reader.load(HERE / "bookings.reader")
    done = cotejar.extract(texts, Booking, reader=reader, model="none", reference_date=WRITTEN_ON, keep_doubtful=True)
    return [
        {"records": [one.data for one in outcome.records], "confidences": [one.confidence for one in outcome.records]}
        | {"reason": outcome.reason}
        for outcome in done.outcomes
    ]
