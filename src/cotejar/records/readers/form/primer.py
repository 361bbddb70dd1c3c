"""A solved task that shows the embedded model how a form is filled in, where a user's own examples don't."""

from cotejar.records.task import Task, make_task

_FIELDS = "dish:str, portions:int, customer:str?, spicy:bool"
_EXAMPLES = [
    ("Hola, ponme dos tortillas de patata a nombre de Irene.", ("tortillas de patata", 2, "Irene", False)),
    ("What time do you close on Sundays?", None),
    ("Table 9 wants 4 chicken curries, as hot as you can make them.", ("chicken curries", 4, None, True)),
    ("Ayer me dejé el paraguas en vuestra terraza.", None),
    ("Serían 11 empanadas para Omar, que no piquen.", ("empanadas", 11, "Omar", False)),
]


def primer() -> Task:
    names = ("dish", "portions", "customer", "spicy")
    return make_task(_FIELDS, [(text, values and dict(zip(names, values, strict=True))) for text, values in _EXAMPLES])
