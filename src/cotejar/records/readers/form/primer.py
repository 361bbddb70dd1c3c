"""Solved tasks that show the embedded model how a form is filled in, where a user's own examples don't."""

from cotejar.records.task import Task, make_task

_FIELDS = "dish:str, portions:int, customer:str?, spicy:bool"
_EXAMPLES = [
    ("Hola, ponme dos tortillas de patata a nombre de Irene.", ("tortillas de patata", 2, "Irene", False)),
    ("What time do you close on Sundays?", None),
    ("Table 9 wants 4 chicken curries, as hot as you can make them.", ("chicken curries", 4, None, True)),
    ("Ayer me dejé el paraguas en vuestra terraza.", None),
    ("Serían 11 empanadas para Omar, que no piquen.", ("empanadas", 11, "Omar", False)),
]
# Each has its dishes with their portions, and its customer.
_ORDERS: list[tuple[str, dict[str, int], str | None]] = [
    (
        "Hola, ponme dos tortillas de patata y 3 flanes a nombre de Irene.",
        {"tortillas de patata": 2, "flanes": 3},
        "Irene",
    ),
    ("What time do you close on Sundays?", {}, None),
    ("Table 9 wants 4 chicken curries.", {"chicken curries": 4}, None),
    ("For Omar: 11 pies, one salad, 6 beers. Thanks!", {"pies": 11, "salad": 1, "beers": 6}, "Omar"),
]


def primer(*, many: bool, has_lists: bool) -> Task:
    """One of the task's own shape."""
    if many:
        records = [(text, [line | {"customer": who} for line in _lines(dishes)]) for text, dishes, who in _ORDERS]
        return make_task("dish:str, portions:int, customer:str?", records, many=True)
    if has_lists:
        orders = [
            (text, {"customer": who, "lines": _lines(dishes)} if dishes else None) for text, dishes, who in _ORDERS
        ]
        return make_task("customer:str?, lines:list[{dish:str, portions:int}]", orders)
    names = ("dish", "portions", "customer", "spicy")
    return make_task(_FIELDS, [(text, values and dict(zip(names, values, strict=True))) for text, values in _EXAMPLES])


def _lines(dishes: dict[str, int]) -> list[dict[str, object]]:
    return [{"dish": dish, "portions": portions} for dish, portions in dishes.items()]
