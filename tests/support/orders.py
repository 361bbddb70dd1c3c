"""School supply orders, and a scripted model that reads them correctly."""

import re

FIELDS = "item:str, quantity:int 1..20, urgent:bool"

_ORDER = re.compile(r"(\d+) (lápices|gomas|tizas|reglas|folios)\b")
_PACKED = re.compile(r"<message (\d+)>\n(.*?)\n</message>", re.DOTALL)


def order(item, quantity, urgent=False):
    return {"item": item, "quantity": quantity, "urgent": urgent}


def orders_in(text):
    return [order(item, int(quantity)) for quantity, item in _ORDER.findall(text)]


def packed_texts(request):
    return [text for _, text in _PACKED.findall(request.last)]


def reader(request):
    """Answers in the shape that was asked for, alone or in a pack."""
    if texts := packed_texts(request):
        return {"messages": [{"message": n, "records": orders_in(text)} for n, text in enumerate(texts, 1)]}
    return {"records": orders_in(request.last)}


def pile(count, start=0):
    """Different texts, each with one order."""
    return [f"Para el aula {100 + n}, {n % 20 + 1} gomas." for n in range(start, start + count)]
