"""From whatever names a schema to a `Schema`."""

import importlib
import importlib.util
import json
import re
import sys
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from cotejar.core.decoding import read_text_file
from cotejar.core.errors import SchemaError
from cotejar.core.phrases import Phrase
from cotejar.schemas.fields import TYPES, parse_fields
from cotejar.schemas.schema import MAX_SCHEMA_CHARACTERS, MAX_SCHEMA_DEPTH, Schema, too_large

if TYPE_CHECKING:
    from pydantic import BaseModel

SchemaSource: TypeAlias = "Schema | type[BaseModel] | Mapping[str, Any] | str | Path"

_MODEL = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<name>\w+(?:\.\w+)*)")
_RESERVED_FIELDS = ("_id", "_evidence")


def load_schema(source: SchemaSource) -> Schema:
    """Take a Pydantic model, a JSON Schema, the path of one, `file.py:Model`, `module:Model` or a list of fields."""
    if isinstance(source, Schema):
        return source
    if isinstance(source, Mapping):
        return Schema(source)
    if isinstance(source, str | Path):
        return _named(source)
    return _pydantic(source)


def load_record_schema(source: SchemaSource) -> Schema:
    """`load_schema` for extraction, which needs an object with named fields."""
    schema = load_schema(source)
    if not schema.fields:
        raise SchemaError(
            Phrase(
                'The schema names no fields. It describes one record, as in {"type": "object", "properties": '
                '{"item": {"type": "string"}}}; for several records in a text, add --many.',
                "El esquema no nombra ningún campo.",
            )
        )
    if taken := [name for name in _RESERVED_FIELDS if name in schema.fields]:
        raise SchemaError(
            Phrase(
                f"The field name {taken[0]!r} is one that Cotejar adds to saved rows; choose another.",
                f"Cotejar añade {taken[0]!r} a las filas que guarda; elige otro nombre para ese campo.",
            )
        )
    return schema.with_local_times()


def _named(source: str | Path) -> Schema:
    name = str(source)
    if name.lstrip().startswith("{"):
        return _parse(name, "The schema")
    if (found := _MODEL.fullmatch(name)) and found["name"].casefold() not in TYPES:
        return _pydantic(_import_model(found["module"], found["name"]))
    if isinstance(source, str) and ":" in name and not re.search(r"^\w+:[/\\]|\.json$", name, re.IGNORECASE):
        return Schema(parse_fields(name))
    return _read(name)


def _read(name: str) -> Schema:
    path = Path(name).expanduser()
    if "://" in name or name.startswith(("http:", "https:")):
        raise SchemaError("A schema is never fetched from an address; save it to a file first.")
    if path.suffix == ".py":
        raise SchemaError(f"Say which Pydantic model of {name} to use, as in {name}:Order.")
    try:
        size = path.stat().st_size
    except OSError as error:
        raise SchemaError(f"Can't read the schema {name}: {error.strerror}.") from None
    if size > 4 * MAX_SCHEMA_CHARACTERS:
        raise too_large()
    return _parse(read_text_file(path), f"The schema {name}")


def _parse(text: str, subject: str) -> Schema:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise SchemaError(f"{subject} is not JSON: {error.msg}, line {error.lineno}, column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise SchemaError(f"{subject} nests more than {MAX_SCHEMA_DEPTH} deep or holds an endless number.") from None
    if not isinstance(document, dict):
        raise SchemaError(f"{subject} must be a JSON object.")
    return Schema(document)


def _pydantic(model: object) -> Schema:
    from pydantic import BaseModel

    from cotejar.schemas.pydantic_models import PydanticSchema

    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        given = f"the class {model.__name__}" if isinstance(model, type) else f"an instance of {type(model).__name__}"
        raise SchemaError(f"A schema is a Pydantic model class, a JSON Schema or the path of one, not {given}.")
    return PydanticSchema(model)


def _import_model(module_name: str, name: str) -> object:
    is_file = module_name.endswith(".py")
    path = Path(module_name).expanduser()
    # As when Python runs a script or `-m`, the module can import its neighbours.
    folder = str(path.resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    try:
        module = _run_file(path) if is_file else importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise SchemaError(f"Can't import {module_name}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(folder)
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise SchemaError(f"{module_name} defines no {name}.") from None


def _run_file(path: Path) -> ModuleType:
    # Pydantic looks annotations up in sys.modules; the prefix keeps an email.py from replacing the real one.
    name = f"_cotejar_schema_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
