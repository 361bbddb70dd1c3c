"""Loads a schema from a file, a Pydantic model, or a list of fields such as "item:str, quantity:int 1..20"."""

import importlib
import importlib.util
import json
import os
import re
import sys
import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from cotejar.errors import SchemaError
from cotejar.lang import lexicon
from cotejar.messages import joined, tr
from cotejar.model import JsonSchema
from cotejar.schema.schema import MAX_SCHEMA_CHARACTERS, MAX_SCHEMA_DEPTH, Schema, too_large
from cotejar.util.files import read_text_file

if TYPE_CHECKING:
    from pydantic import BaseModel


SchemaSource: TypeAlias = "Schema | type[BaseModel] | Mapping[str, Any] | str | Path"

BUILT_IN = {"invoice": Path(__file__).with_name("invoice.json")}

_MODEL = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<name>\w+(?:\.\w+)*)")
_RESERVED_FIELDS = ("_id", "_evidence")

MAX_SPEC_CHARACTERS = 20_000
_FORMATS = ("date", "time", "date-time", "email", "tax_id", "iban", "phone")
_BOUNDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}
_EXAMPLE = "item:str, quantity:int 1..20, size:small|large, tags:list[str], note:str?"
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NUMBER = r"[-+]?\d{1,18}(?:\.\d{1,18})?"
_RANGE = re.compile(rf"(?<=[\s\]])({_NUMBER})? ?\.\. ?({_NUMBER})?$")
# "1.000" is a thousand to half of the people who write it.
THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2}(?:\.\d{3})+(?!\w)")
_DESCRIPTION = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)( ?\??)$")
_DERIVED = re.compile(r" derived$", re.IGNORECASE)
_LIST = re.compile(r"list ?\[(.*)\]|(\w+)\[\]", re.IGNORECASE)
_MAX_BRACKETS = 16
_NO_RANGE = tr("The field {name!r} can't have a range: only int, float, str and lists can.")
_NO_COMMA = tr("A comma seems to be missing after the field {name!r}.")


def load_schema(source: SchemaSource) -> Schema:
    """Take a Pydantic model, a JSON Schema, the path of one, `file.py:Model`, `module:Model` or a list of fields.

    The name of a built-in schema will do too.
    """
    if isinstance(source, Schema):
        return source
    if isinstance(source, str | Path):
        return _from_string(source)
    return Schema(source) if isinstance(source, Mapping) else _from_model(source)


def load_record_schema(source: SchemaSource) -> Schema:
    """`load_schema` for extraction, which needs an object with named fields."""
    schema = load_schema(source)
    if not schema.fields:
        message = tr(
            'The schema names no fields. It describes one record, as in {"type": "object", '
            '"properties": {"item": {"type": "string"}}}; for several records in a text, add --many.'
        )
        raise SchemaError(message)
    if taken := [name for name in _RESERVED_FIELDS if name in schema.fields]:
        message = tr("The field name {name!r} is one that Cotejar adds to saved rows; choose another.", name=taken[0])
        raise SchemaError(message)
    return schema.with_local_times()


def _from_string(source: str | Path) -> Schema:
    name = str(BUILT_IN.get(source.casefold(), source) if isinstance(source, str) else source)
    if name.lstrip().startswith("{"):
        return _from_json(name, tr("The schema"))
    if (found := _MODEL.fullmatch(name)) and found["name"].casefold() not in _type_names():
        return _from_model(_import_model(found["module"], found["name"]))
    if isinstance(source, str) and ":" in name and not re.search(r"^\w+:[/\\]|\.json$", name, re.IGNORECASE):
        return Schema(parse_fields(name))
    return _from_file(name)


def _expanded(name: str) -> Path:
    """Path.expanduser would fail on a name such as "~order.json"."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _from_file(name: str) -> Schema:
    path = _expanded(name)
    if "://" in name or name.startswith(("http:", "https:")):
        raise SchemaError(tr("A schema is never fetched from an address; save it to a file first."))
    if path.suffix == ".py":
        raise SchemaError(tr("Say which Pydantic model of {name} to use, as in {name}:Order.", name=name))
    try:
        size = path.stat().st_size
    except OSError as error:
        raise SchemaError(tr("Can't read the schema {name}: {why}.", name=name, why=error.strerror)) from None
    if size > 4 * MAX_SCHEMA_CHARACTERS:
        raise too_large()
    return _from_json(read_text_file(path), tr("The schema {name}", name=name))


def _from_json(text: str, title: str) -> Schema:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        message = tr("{schema} is not JSON: {why}, line {line}, column {column}.")
        raise SchemaError(message.format(schema=title, why=error.msg, line=error.lineno, column=error.colno)) from None
    except (RecursionError, ValueError):
        message = tr("{schema} nests more than {most} deep or holds an endless number.")
        raise SchemaError(message.format(schema=title, most=MAX_SCHEMA_DEPTH)) from None
    if not isinstance(document, dict):
        raise SchemaError(tr("{schema} must be a JSON object.", schema=title))
    return Schema(document)


def _from_model(model: object) -> Schema:
    from pydantic import BaseModel

    from cotejar.schema.pydantic_models import PydanticSchema

    if isinstance(model, type) and issubclass(model, BaseModel):
        return PydanticSchema(model)
    if isinstance(model, type):
        message = tr("A schema is a Pydantic model class, a JSON Schema or the path of one, not the class {name}.")
    else:
        message = tr("A schema is a Pydantic model class, a JSON Schema or the path of one, not an instance of {name}.")
    raise SchemaError(message.format(name=getattr(model, "__name__", type(model).__name__)))


def _import_model(module_name: str, name: str) -> object:
    is_file = module_name.endswith(".py")
    path = _expanded(module_name)
    # As when Python runs a script or `-m`, the module can import its neighbours.
    folder = str(path.resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    try:
        module = _run_file(path) if is_file else importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        message = tr("Can't import {module}: {kind}: {error}")
        raise SchemaError(message.format(module=module_name, kind=type(error).__name__, error=error)) from None
    finally:
        sys.path.remove(folder)
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise SchemaError(tr("{module} defines no {name}.", module=module_name, name=name)) from None


def _run_file(path: Path) -> ModuleType:
    # Pydantic looks annotations up in sys.modules; the prefix keeps an email.py from replacing the real one.
    name = f"_cotejar_schema_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def parse_fields(spec: str) -> JsonSchema:
    """The JSON Schema that a list of fields stands for."""
    if len(spec) > MAX_SPEC_CHARACTERS:
        message = tr("The fields are longer than {most:,} characters; use a schema file.", most=MAX_SPEC_CHARACTERS)
        raise SchemaError(message)
    return _record(unicodedata.normalize("NFC", spec))


def _record(spec: str) -> JsonSchema:
    properties: JsonSchema = {}
    for entry in _split(spec, ",;\n"):
        name, colon, rest = (part.strip() for part in entry.partition(":"))
        if not name or not colon or not rest:
            message = tr("Can't read the field {entry!r}: write each as NAME:TYPE, as in {example!j}.")
            raise SchemaError(message.format(entry=entry, example=_EXAMPLE))
        is_optional = name.endswith("?")
        name = name.removesuffix("?").strip()
        if not name or name.casefold() in map(str.casefold, properties):
            raise SchemaError(tr("The field {entry!r} needs a name of its own.", entry=entry))
        properties[name] = _field(name, rest, is_optional)
    if not properties:
        raise SchemaError(tr("No fields were given: list them as in {example!j}.", example=_EXAMPLE))
    required = [name for name, form in properties.items() if "null" not in form["type"]]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _field(name: str, spec: str, is_optional: bool) -> JsonSchema:
    notes: JsonSchema = {}
    if described := _DESCRIPTION.search(spec):
        notes["description"] = described[1].strip()
        spec = spec[: described.start()] + described[2]
    # The question mark may follow the type, the range or "derived".
    parts = _split(spec, "?", keep_empty=True)
    spec, derived = _DERIVED.subn("", " ".join(" ".join(parts).split()))
    form = optional(_bounded(name, spec)) if is_optional or len(parts) > 1 else _bounded(name, spec)
    return form | notes | ({"x-derived": True} if derived else {})


def optional(form: JsonSchema) -> JsonSchema:
    return form | {"type": [form["type"], "null"]} | ({"enum": [*form["enum"], None]} if "enum" in form else {})


def _bounded(name: str, spec: str) -> JsonSchema:
    found = _RANGE.search(spec)
    if not found or not any(found.groups()):
        return _type(name, spec)
    form = _type(name, spec[: found.start()].strip())
    low, high = (None if end is None else float(end) if "." in end else int(end) for end in found.groups())
    end = next((end for end in found.groups() if end and THOUSANDS.search(end)), "")
    if form["type"] not in _BOUNDS or "enum" in form or "format" in form:
        message = _NO_RANGE
    elif form["type"] != "number" and float in (type(low), type(high)):
        message = tr("The range of {name!r} takes whole numbers, written without separators, as in 1..1500.")
    elif end:
        message = tr("The range of {name!r} has {end}. Write {whole}, or for decimals add a 0: {end}0.")
    elif low is not None and high is not None and low > high:
        message = tr("The range of {name!r} is empty: {low} is more than {high}.")
    else:
        return form | {key: one for key, one in zip(_BOUNDS[form["type"]], (low, high), strict=True) if one is not None}
    raise SchemaError(message.format(name=name, low=low, high=high, end=end, whole=end.replace(".", "")))


def _type_names() -> dict[str, str]:
    return lexicon().table("schema.types")


def _type(name: str, spec: str) -> JsonSchema:
    if kind := _type_names().get(spec.casefold()):
        return {"type": "string", "format": kind} if kind in _FORMATS else {"type": kind}
    if len(choices := _split(spec, "|")) > 1:
        return _choices(name, choices)
    if listed := _LIST.fullmatch(spec):
        return {"type": "array", "items": _bounded(name, (listed[1] or listed[2] or "").strip())}
    if spec.startswith("{") and spec.endswith("}"):
        return _record(spec[1:-1])
    if ":" in spec:
        raise SchemaError(_NO_COMMA.format(name=name))
    if spec.casefold().split()[:1] in ([one] for one in _type_names()):
        message = tr(
            "Can't read {spec!r} for the field {name!r}. After a type may come a range (1..20, 0.5.., "
            '..9), "?", "derived" and a description in round brackets.'
        )
        raise SchemaError(message.format(spec=spec, name=name))
    guesses = [tr("Did you mean {type}?", type=one) for one in get_close_matches(spec.casefold(), _type_names(), n=1)]
    unknown = tr("The field {name!r} has the unknown type {spec!r}.", name=name, spec=spec)
    known = tr(
        "The types are str, int, float, bool, date, time, datetime, email, phone, tax_id, iban, choices (a|b), "
        "list[TYPE] and {NAME:TYPE, ...}."
    )
    raise SchemaError(joined(" ", [unknown, *guesses, known]))


def _choices(name: str, choices: list[str]) -> JsonSchema:
    if any(re.search(r" \D\S*:", choice) for choice in choices):
        raise SchemaError(_NO_COMMA.format(name=name))
    if any(_RANGE.search(choice) for choice in choices):
        raise SchemaError(_NO_RANGE.format(name=name))
    if {"str", "int", "float", "bool", "date", "None", "null"}.issuperset(choices):
        message = tr('The field {name!r} takes one type. Write "?" after it if the value may be missing.', name=name)
        raise SchemaError(message)
    distinct = list(dict.fromkeys(choices))
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", choice) for choice in distinct):
        return {"type": "integer", "enum": [int(choice) for choice in distinct]}
    return {"type": "string", "enum": distinct}


def _split(spec: str, separators: str, *, keep_empty: bool = False) -> list[str]:
    """The parts between the separators that stand outside all brackets."""
    parts, start = [], 0
    expected: list[str] = []
    for index, character in enumerate(spec):
        if character in _CLOSERS:
            expected.append(_CLOSERS[character])
            if len(expected) > _MAX_BRACKETS:
                raise SchemaError(tr("The fields nest brackets more than {most} deep.", most=_MAX_BRACKETS))
        elif character in _CLOSERS.values() and (not expected or expected.pop() != character):
            message = tr("The fields have a {character!r} that closes nothing, at character {index}.")
            raise SchemaError(message.format(character=character, index=index + 1))
        elif character in separators and not expected:
            parts.append(spec[start:index].strip())
            start = index + 1
    if expected:
        raise SchemaError(tr("The fields lack a closing {expected!r}.", expected=expected[-1]))
    return [part for part in (*parts, spec[start:].strip()) if part or keep_empty]
