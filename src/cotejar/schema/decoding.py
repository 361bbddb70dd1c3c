"""The form of a schema that a grammar or `response_format` gets.

It fixes structure only. A range in a grammar turns 50 into 5, and a field that can't be null forces an invention,
so those rules are left to validation, where breaking them shows.
"""

import json
from typing import Any

from cotejar.errors import SchemaError
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.schema.shapes import KINDS, Variant, Variants, is_nullable

MAX_PLACES = 20_000
MAX_NESTING = 32


def decoding_form(root: Variants) -> JsonSchema:
    writer = _Writer()
    form = writer.inline(root)
    # The list grows as its members are written.
    definitions = {f"node{at}": writer.inline(shape) for at, shape in enumerate(writer.recursive)}
    return {**form, "$defs": definitions} if definitions else form


class _Writer:
    def __init__(self) -> None:
        self.recursive: list[Variants] = []
        self._open: list[Variants] = []
        self._places = 0

    def _write(self, shape: Variants, *, nullable: bool = False) -> JsonSchema:
        if shape in self._open and shape not in self.recursive:
            self.recursive.append(shape)
        if shape not in self.recursive:
            return self.inline(shape, nullable=nullable)
        reference = {"$ref": f"#/$defs/node{self.recursive.index(shape)}"}
        return {"anyOf": [reference, {"type": "null"}]} if nullable else reference

    def inline(self, shape: Variants, *, nullable: bool = False) -> JsonSchema:
        self._places += len(shape)
        if self._places > MAX_PLACES:
            message = tr("With its references written out, the schema has more than {most:,} fields.")
            raise SchemaError(message.format(most=MAX_PLACES))
        if len(self._open) > MAX_NESTING:
            raise SchemaError(tr("The schema nests objects and lists more than {most} deep.", most=MAX_NESTING))
        self._open.append(shape)
        form = self._union(shape, nullable or is_nullable(shape))
        self._open.pop()
        description = next(filter(None, (variant.first("description") for variant in shape)), None)
        return {**form, "description": description} if description else form

    def _union(self, variants: Variants, nullable: bool) -> JsonSchema:
        if any(variant.kinds >= set(KINDS) - {"integer"} for variant in variants):
            return {}
        listed = [variant for variant in variants if variant.choices is not None and variant.kinds != {"null"}]
        free = [variant for variant in variants if variant.choices is None]
        forms = [self._object(variant) for variant in free if "object" in variant.kinds]
        forms += [self._array(variant) for variant in free if "array" in variant.kinds]
        if scalars := _kinds(free, without={"null", "object", "array"}):
            forms.append({"type": scalars})
        if listed:
            choices = [choice for variant in listed for choice in variant.choices or () if choice is not None]
            forms.append({"type": _kinds(listed, without={"null"}), "enum": _distinct(choices)})
        forms = _distinct(forms)
        if len(forms) == 1:
            return _finished(forms[0], nullable)
        branches = [*(_finished(form, False) for form in forms), *([{"type": "null"}] if nullable else [])]
        return {"anyOf": branches} if forms else {"type": "null"}

    def _object(self, variant: Variant) -> JsonSchema:
        if not variant.properties:
            values = self._write(variant.other_properties) if variant.other_properties else False
            return {"type": ["object"], "additionalProperties": True if values == {} else values}
        properties = {name: self._write(shape, nullable=True) for name, shape in variant.properties.items()}
        return {"type": ["object"], "properties": properties, "required": [*properties], "additionalProperties": False}

    def _array(self, variant: Variant) -> JsonSchema:
        if variant.first_items:
            return {"type": ["array"], "prefixItems": [self._write(shape) for shape in variant.first_items]}
        return {"type": ["array"], "items": self._write(variant.other_items)}


def _kinds(variants: list[Variant], without: set[str]) -> list[str]:
    return [kind for kind in KINDS if kind not in without and any(kind in variant.kinds for variant in variants)]


def _distinct(values: list[Any]) -> list[Any]:
    return list({json.dumps(value): value for value in values}.values())


def _finished(form: JsonSchema, nullable: bool) -> JsonSchema:
    kinds = [*form["type"], "null"] if nullable else form["type"]
    choices = {"enum": [*form["enum"], None]} if nullable and "enum" in form else {}
    return {**form, "type": kinds[0] if len(kinds) == 1 else kinds, **choices}
