"""What was filled in, chosen and ticked in a PDF's form, or typed over its pages."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

_PUSH_BUTTON, _RADIO = 1 << 16, 1 << 15
_HIDDEN = 1 << 1
_DEEPEST = 50


class FormAnswer(NamedTuple):
    label: str
    value: str
    page: int | None


def form_answers(reader: Any) -> list[FormAnswer]:
    return [*(_field_answers(reader) or _xfa_answers(reader)), *_comments(reader)]


def _comments(reader: Any) -> Iterator[FormAnswer]:
    """People fill in a form that has no fields with text boxes, and amend an order with a note."""
    for number, page in enumerate(reader.pages, 1):
        for note in _listed(page, "/Annots"):
            is_seen = (
                note.get("/Subtype") not in ("/Widget", "/Link", "/Popup") and not (_entry(note, "/F") or 0) & _HIDDEN
            )
            if is_seen and (words := _entry(note, "/Contents")) and (text := _words(words).strip()):
                yield FormAnswer("Comment", "\n".join(text.splitlines()), number)


def _xfa_answers(reader: Any) -> list[FormAnswer]:
    """Of a form that Adobe's reader draws from XML, and whose pages only say "Please wait"."""
    from lxml import etree

    packets = _entry(_entry(reader.root_object, "/AcroForm") or {}, "/XFA")
    streams = [one.get_object() for one in (packets[1::2] if isinstance(packets, list) else [packets] * bool(packets))]
    xml = b"".join(stream.get_data() for stream in streams).strip()
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, recover=True)) if xml else None
    nodes = () if root is None else root.iterfind(".//{http://www.xfa.org/schema/xfa-data/1.0/}data//*")
    # A picture or a file is kept as Base64, under its media type.
    filled = (
        node for node in nodes if (node.text or "").strip() and not any("contentType" in key for key in node.attrib)
    )
    return [FormAnswer(etree.QName(node).localname, node.text.strip(), None) for node in filled]


def _field_answers(reader: Any) -> list[FormAnswer]:
    """In the form's own order. Fields that share a name each give their value."""
    widgets = [
        (widget, number)
        for number, page in enumerate(reader.pages, 1)
        for widget in _listed(page, "/Annots")
        if widget.get("/Subtype") == "/Widget"
    ]
    pages = {id(field): number for widget, number in reversed(widgets) for field in _lineage(widget)}
    tops = _listed(_entry(reader.root_object, "/AcroForm") or {}, "/Fields")
    seen: set[int] = set()
    # Pages that were joined from several files have fields that the form itself doesn't list.
    fields = [field for top in (*tops, *(_lineage(w)[-1] for w, _ in widgets)) for field in _fields(top, seen)]
    names = [str(_inherited(field, "/T") or "") for field in fields]
    uses = Counter(names)
    answers = [
        FormAnswer(_full_name(field) if uses[name] > 1 else name, value, pages.get(id(field)))
        for field, name in zip(fields, names, strict=True)
        if (value := _value(field))
    ]
    # Where pypdf's own list is whole, its labels and order stay: a changed text would be paid for again.
    try:
        listed = [(label, str(value)) for label, value in reader.get_form_text_fields().items() if value]
    except Exception:  # it refuses buttons that have no drawing, among other things
        return answers
    if sorted(value for _, value in listed) != sorted(answer.value for answer in answers):
        return answers
    places: defaultdict[str, list[int | None]] = defaultdict(list)
    for answer in reversed(answers):
        places[answer.value].append(answer.page)
    return [FormAnswer(label, value, places[value].pop()) for label, value in listed]


def _fields(node: Any, seen: set[int]) -> Iterator[Any]:
    if id(node) in seen:
        return
    seen.add(id(node))
    kids = _listed(node, "/Kids")
    # A kid with no name is one more place where its parent shows, unless it holds a value of its own.
    own = [kid for kid in kids if "/T" in kid or ("/V" in kid and _inherited(kid, "/FT") != "/Btn")]
    own = [kid for kid in own if "/T" in kid or kid["/V"] != _entry(node, "/V")]
    if not own or ("/V" in node and not any("/T" in kid for kid in own)):
        yield node
    for kid in own:
        yield from _fields(kid, seen)


def _value(field: Any) -> str:
    kind, value, flags = (_inherited(field, key) for key in ("/FT", "/V", "/Ff"))
    options = [option.get_object() for option in _inherited(field, "/Opt") or ()]
    if kind == "/Btn":
        return "" if (flags or 0) & _PUSH_BUTTON else _state(field, value, options, bool((flags or 0) & _RADIO))
    if kind not in ("/Tx", "/Ch") or not value:
        return ""
    shown = {_words(option[0]): _words(option[-1]) for option in options if isinstance(option, list) and option}
    chosen = map(_words, value if isinstance(value, list) else [value])
    return ", ".join(shown.get(one, one) for one in chosen)


def _state(field: Any, value: Any, options: list[Any], is_radio: bool) -> str:
    states = (value, *(_entry(widget, "/AS") for widget in (field, *_listed(field, "/Kids"))))
    state = str(next((one for one in states if one and (one is value or one != "/Off")), "Off")).removeprefix("/")
    if state == "Off":
        return "" if is_radio else "No"
    if state.isdecimal() and int(state) < len(options):
        return _words(options[int(state)])
    return "Yes" if state in ("On", "1") and not is_radio else state


def _words(value: Any) -> str:
    from pypdf.generic import StreamObject, create_string_object

    value = value.get_object()
    return str(create_string_object(value.get_data()) if isinstance(value, StreamObject) else value)


def _entry(node: Any, key: str) -> Any:
    from pypdf.generic import NullObject

    # Only indexing follows a reference.
    return None if key not in node or isinstance(node[key], NullObject) else node[key]


def _listed(node: Any, key: str) -> list[Any]:
    return [item for link in _entry(node, key) or () if isinstance(item := link.get_object(), dict)]


def _lineage(field: Any) -> list[Any]:
    """The field, then its parents."""
    line = [field]
    while len(line) < _DEEPEST and isinstance(parent := _entry(line[-1], "/Parent"), dict):
        line.append(parent)
    return line


def _inherited(field: Any, key: str) -> Any:
    return next((_entry(node, key) for node in _lineage(field) if key in node), None)


def _full_name(field: Any) -> str:
    return ".".join(str(node["/T"]) for node in reversed(_lineage(field)) if "/T" in node)
