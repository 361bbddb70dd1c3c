"""Made-up labelled messages, and a reader that is taught from some of them once for all tests."""

import random
from functools import cache

import cotejar
from tests.support.orders import FIELDS, order

ITEMS = ["gomas", "tizas", "reglas", "lápices", "folios", "carpetas", "pinceles", "sobres", "cuadernos", "mapas"]
_ORDERS = ["Mandad {} {}.", "Necesitamos {} {}.", "Faltan {} {}.", "Para el aula de música, {} {}."]
_OTHERS = ["¿Hay reunión el {}?", "El {} no vendré.", "Gracias por lo del {}.", "¿Quién cierra el {}?"]
_DAYS = ["lunes", "martes", "miércoles", "jueves", "viernes", "día 3", "día 12", "sábado", "domingo", "día 20"]
_WORDS = {2: "dos", 3: "tres", 4: "cuatro", 5: "cinco", 12: "doce"}


def labelled(count, seed=0):
    """Pairs of a text and its record. No text comes twice."""
    chance, found = random.Random(seed), {}
    while len(found) < count:
        if chance.random() < 0.2:
            found[chance.choice(_OTHERS).format(chance.choice(_DAYS))] = None
            continue
        item, quantity, urgent = chance.choice(ITEMS), chance.randint(2, 20), chance.random() < 0.3
        text = chance.choice(_ORDERS).format(_WORDS.get(quantity, quantity), item) + " Es urgente." * urgent
        found[text] = order(item, quantity, urgent)
    return list(found.items())


@cache
def taught():
    return cotejar.learn(labelled(60), FIELDS)


def unseen(count):
    return labelled(60 + count)[60:]
