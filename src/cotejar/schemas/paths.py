"""Places within a JSON value."""

from collections.abc import Iterator

Path = tuple[str | int, ...]


def show_path(path: Path) -> str:
    """`("lines", 0, "item")` as `lines[0].item`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def field_name(path: Path) -> str:
    """`("lines", 0, "item")` as `lines.item`, under which all the rows of a list are counted together."""
    return ".".join(step for step in path if isinstance(step, str))


def walk(value: object) -> Iterator[tuple[Path, object]]:
    """Every value within `value`, itself first. It needs no stack frames, so it can measure a value's depth."""
    waiting: list[tuple[Path, object]] = [((), value)]
    while waiting:
        path, current = waiting.pop()
        yield path, current
        if isinstance(current, dict):
            waiting.extend(((*path, key), current[key]) for key in reversed(current))
        elif isinstance(current, list):
            waiting.extend(((*path, index), current[index]) for index in reversed(range(len(current))))
