"""Which profile a file gets, and those of JSON, text and anything else."""

import json
from collections.abc import Callable, Mapping
from itertools import count, islice
from pathlib import Path

from cotejar.agent.profile import Mask, Profile, masked_under, shortened
from cotejar.agent.profile.tables import literal, profile_csv, profile_workbook
from cotejar.errors import InputError
from cotejar.inputs.formats import BY_ENDING, format_of
from cotejar.inputs.stream import MAX_WHOLE_BYTES, MEGABYTE, Source
from cotejar.inputs.table import ReadOptions

_LARGEST_PARSED_JSON = 32 * MEGABYTE
_MOST_KEYS, _DEEPEST_SHOWN, _SHOWN_ITEMS, _LONGEST_LINE = 30, 5, 3, 200


def profile_files(files: Mapping[str, Path], mask: Mask) -> list[Profile]:
    frames, values = _names("df"), _names("data")
    profiles = []
    for name, path in files.items():
        with path.open("rb") as file:
            source, size = Source(name, file), path.stat().st_size
            try:
                profiles.append(_profile(source, size, mask, frames, values))
            except InputError as error:
                # The program may still be able to read it, or the task may be to find what is wrong with it.
                is_ours = BY_ENDING.get(_ending(name)) not in (None, "scan", "chat", "msg")
                warnings = (f"{error} The model is told only its name and size.",) * is_ours
                profiles.append(Profile(f"{name}: {size} bytes.", warnings=warnings))
    return profiles


def _names(stem: str) -> Callable[[], str]:
    return (f"{stem}{number}" if number > 1 else stem for number in count(1)).__next__


def _ending(name: str) -> str:
    return Path(name).suffix.lower()


def _profile(source: Source, size: int, mask: Mask, frames: Callable[[], str], values: Callable[[], str]) -> Profile:
    if not size:
        return Profile(f"{source.name}: an empty file.", warnings=(f"{source.name} is empty.",))
    is_code = _ending(source.name) in (".py", ".js", ".mjs", ".sql", ".sh", ".xml")
    kind = "lines" if is_code else format_of(source, _ending(source.name), False, ReadOptions())
    if kind == "csv":
        return profile_csv(source, mask, frames)
    if kind == "workbook":
        return profile_workbook(source, mask, frames)
    if kind in ("scan", "msg") or (kind == "chat" and source.members()):
        return Profile(f"{source.name}: {size} bytes.")
    if kind in ("pdf", "docx"):
        return Profile(f"{source.name}: a {kind.upper()} document of {size} bytes.")
    if kind == "json" and size <= _LARGEST_PARSED_JSON and (profile := _profile_json(source, mask, values)):
        return profile
    lines = sum(1 for _ in source.lines(MAX_WHOLE_BYTES))
    top = islice((line for line in source.lines(MAX_WHOLE_BYTES) if line.strip()), min(5, max(1, lines // 2)))
    shown = [shortened(mask(line[:2000].rstrip("\n")), _LONGEST_LINE) for line in top]
    return Profile("\n".join([f"{source.name}: text, encoding {source.encoding}, {lines} lines. First lines:", *shown]))


def _profile_json(source: Source, mask: Mask, values: Callable[[], str]) -> Profile | None:
    marked = source.start(3) == b"\xef\xbb\xbf"
    opened = f"open({literal(source.name)}, encoding={literal('utf-8-sig' if marked else source.encoding)})"
    readings: list[tuple[str, Callable[[], object], str]] = [
        ("JSON", lambda: json.loads(source.text()), f"json.load({opened})"),
        (
            "JSON Lines",
            lambda: [json.loads(line) for line in source.lines() if line.strip()],
            f"[json.loads(line) for line in {opened} if line.strip()]",
        ),
    ]
    for label, parse, loading in readings[_ending(source.name) in (".jsonl", ".ndjson") :]:
        try:
            value = parse()
        except (ValueError, RecursionError):
            continue
        start = shortened(_start_of(value, mask, _DEEPEST_SHOWN), 1200)
        text = f"{source.name}: {label}, {_shape(value)}. Its start:\n{start}"
        return Profile(text, (f"{values()} = {loading}",), kind="json")
    return None


def _shape(value: object) -> str:
    if not isinstance(value, list):
        return "an object" if isinstance(value, dict) else "one value"
    lengths = {len(item) if isinstance(item, list) else None for item in value}
    each = f", each a list of {lengths.pop()}" if len(lengths) == 1 and None not in lengths else ""
    return f"a list of {len(value)} items{each}"


def _start_of(value: object, mask: Mask, depth: int, label: str = "") -> str:
    """The value with only the first items of each list and object."""
    if isinstance(value, list | dict) and value and not depth:
        return "…"
    if isinstance(value, list):
        most = min(_SHOWN_ITEMS, max(1, len(value) // 2)) if depth == _DEEPEST_SHOWN else _SHOWN_ITEMS
        items = [_start_of(item, mask, depth - 1, label) for item in value[:most]]
        return f"[{', '.join(items + ['…'] * (len(value) > most))}]"
    if isinstance(value, dict):
        most = _MOST_KEYS if depth >= _DEEPEST_SHOWN - 2 else _SHOWN_ITEMS
        pairs = [
            f"{_start_of(key, mask, 0)}: {_start_of(item, mask, depth - 1, key)}"
            for key, item in islice(value.items(), most)
        ]
        return f"{{{', '.join(pairs + ['…'] * (len(value) > most))}}}"
    is_text = isinstance(value, str)
    shown = shortened(masked_under(label, value if isinstance(value, str) else json.dumps(value), mask), 80)
    return literal(shown) if is_text else shown
