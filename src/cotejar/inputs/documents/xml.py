"""XML files, as lines that each have a label and a value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cotejar.inputs.documents.einvoice import invoices_in, iso_date
from cotejar.inputs.documents.plain import document_table
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MEGABYTE, Content, InputRow, ReadOptions, Table, UnreadableInput, Warn
from cotejar.messages import tr
from cotejar.text.message import Part

MAX_BYTES, MAX_DEPTH = 32 * MEGABYTE, 64

_LABEL_STEPS, _LONGEST_STEP = 6, 80
# A longer word is a file in Base64.
_LONGEST_WORD = 1000


def read_xml(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    """One text, or one for each invoice of a Facturae batch."""
    root = parse_xml(source.start(MAX_BYTES + 1), source.name)
    contents = [labelled(root, source.name, *found) for found in invoices_in(root)] or [labelled(root, source.name)]
    rows = (InputRow(number, {"text": one.text}, None, one) for number, one in enumerate(contents, 1))
    return replace(document_table(source, "XML", Content()), rows=rows)


def parse_xml(data: bytes, name: str) -> Any:
    """Its root, with no namespaces."""
    from lxml import etree

    if len(data) > MAX_BYTES:
        raise UnreadableInput(tr("{name} has over {most} MB of XML. Split it.", name=name, most=MAX_BYTES // MEGABYTE))
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        message = tr("{name} is not XML that can be read, from line {line} on.", name=name, line=error.lineno)
        raise UnreadableInput(message) from None
    declared = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise UnreadableInput(tr("{name} uses XML entities, which are never resolved.", name=name))
    if root.xpath("/*" * (MAX_DEPTH + 1)):
        raise UnreadableInput(tr("{name} nests more than {most} deep.", name=name, most=MAX_DEPTH))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def labelled(root: Any, name: str, own: Any = None, invoice: str | None = None) -> Content:
    """`invoice` is the record of the element `own`, as JSON."""
    if own is not None and own.getparent() is not None and own.getparent().tag == "Invoices":
        lines = [line for part in (*own.xpath("../../Parties"), own) for line in _lines(part, (part.tag,))]
    else:
        lines = [*_lines(root if own is None else own, ())]
    text = "\n".join(lines)
    return Content(text, (Part(0, len(text), name, invoice=invoice),) if invoice else ())


def _lines(element: Any, path: tuple[str, ...]) -> Iterator[str]:
    label = " / ".join(path[-_LABEL_STEPS:]) or element.tag
    words = " ".join(filter(None, [element.text, *(child.tail for child in element)])).split()
    value = " ".join(word for word in words if len(word) <= _LONGEST_WORD)
    facts = {key: one for key, one in element.items() if "{" not in key and len(one) <= _LONGEST_WORD}
    if facts.get("format") == "102":
        value, facts = iso_date(value), {}
    if value:
        yield f"{label}: {value}" + "".join(f" ({key} {one})" for key, one in facts.items())
    else:
        yield from (f"{label} / {key}: {one}" for key, one in facts.items())
    for child in element:
        if child.tag != "Signature":
            yield from _lines(child, (*path, child.tag[:_LONGEST_STEP]))
