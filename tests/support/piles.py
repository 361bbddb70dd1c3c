"""Made-up orders in several wordings, with their answers, for readers to learn from."""

import random

_ITEMS = ("gomas", "tizas", "reglas", "carpetas", "cuadernos", "tijeras", "rotuladores", "grapas", "sobres", "pinceles")
_ORDERS = (
    "Necesitamos {quantity} {item} para el aula {room}.",
    "Hola, ¿podéis mandar {quantity} {item} al aula {room}?",
    "En el aula {room} faltan {quantity} {item}, gracias.",
    "Buenos días. Pedido del aula {room}: {quantity} {item}.",
)
_OTHERS = ("La reunión será en el aula {room}.", "Gracias por arreglar la puerta del aula {room}.")


def labelled(count, seed):
    """Each text with its record, or None. One in five holds none."""
    chance, found = random.Random(seed), {}
    while len(found) < count:
        record = {"item": chance.choice(_ITEMS), "quantity": chance.randint(2, 20)}
        is_order = len(found) % 5 < 4
        text = chance.choice(_ORDERS if is_order else _OTHERS).format(room=chance.randint(100, 999), **record)
        found[text] = record if is_order else None
    return found


def sheet_of(labels):
    """As an office would have filled it in."""
    return [["Mensaje", "Item", "Quantity"], *([text, *(record or {}).values()] for text, record in labels.items())]
