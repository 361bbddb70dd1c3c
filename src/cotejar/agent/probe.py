"""Runs in the sandbox, with a call to it appended. So it imports nothing of this package."""

import io
import json
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

_OUTPUT = Path("/output")


def _run(code: str) -> dict[str, Any]:
    """Runs a program unheard, and gives what it defined."""
    sys.stdout, defined = io.TextIOWrapper(io.BytesIO(), "utf-8"), {"__name__": "__main__", "__file__": __file__}
    with suppress(SystemExit):
        exec(compile(code, "program", "exec"), defined)
    return defined


def examples(code: str, calls: list[Any], function: str) -> list[Any]:
    """What each call gives, in a list, or the name of its error. Then how the program itself first calls `function`."""
    results, own = list[Any](), list[Any]()

    def watch(frame: Any, *_: Any) -> None:
        if (frame.f_code.co_name, frame.f_code.co_filename) == (function, "program"):
            own.extend(_sketch(frame.f_locals[name]) for name in frame.f_code.co_varnames[: frame.f_code.co_argcount])
            sys.settrace(None)

    sys.settrace(watch if function else None)
    defined = _run(code)
    sys.settrace(None)
    for name, arguments, named in calls:
        try:
            value = defined[name](*arguments, **named)
            results.append([json.loads(json.dumps(value, default=lambda one: one.tolist()))])
        except Exception as error:
            results.append(type(error).__name__ if name in defined else None)
    return [results, own]


def _sketch(value: Any) -> Any:
    """The start of a list, a text or a number, and None for anything else."""
    if isinstance(value, (list, tuple)):
        return [_sketch(item) for item in value[:4]]
    return value[:40] if isinstance(value, str) else value if isinstance(value, (int, float)) else None


def workbooks(names: list[str]) -> dict[str, list[list[str]]]:
    """A formula stands for itself. A workbook with a chart or a picture holds more than its cells tell."""
    found = {}
    for name in names:
        with suppress(Exception), zipfile.ZipFile(_OUTPUT / name) as archive:
            if not any(part.startswith("xl/drawings/") for part in archive.namelist()):
                sheets = import_module("openpyxl").load_workbook(_OUTPUT / name, read_only=True).worksheets
                found[name] = [[_line(row) for row in sheet.iter_rows(values_only=True)] for sheet in sheets]
    return found


def _line(row: tuple[Any, ...]) -> str:
    cells = [*row]
    while cells and cells[-1] is None:
        cells.pop()
    return " | ".join(json.dumps(cell, ensure_ascii=False, default=str) for cell in cells)


def charts(code: str) -> dict[str, list[list[str]]]:
    """Of each file that Matplotlib saved, and that nothing changed afterwards."""
    figure_class, saved = import_module("matplotlib.figure").Figure, {}
    save = figure_class.savefig

    def savefig(figure: Any, fname: Any, **options: Any) -> None:
        save(figure, fname, **options)
        with suppress(Exception):
            path = Path(os.path.realpath(fname))
            tables = [[*_plotted(axes)] for axes in figure.axes if axes.get_label() != "<colorbar>"]
            if any(tables) and not figure.images:
                saved[path] = path.read_bytes(), tables

    figure_class.savefig = savefig
    _run(code)
    return {
        str(path.relative_to(_OUTPUT)): tables
        for path, (content, tables) in saved.items()
        if path.is_relative_to(_OUTPUT) and path.exists() and path.read_bytes() == content
    }


def _plotted(axes: Any) -> Iterator[str]:
    """A line for each bar, slice or point. Any other kind of mark raises, so that its chart stays unread."""
    bars = [one for one in axes.containers if type(one).__name__ == "BarContainer"]
    slices = [one for one in axes.patches if type(one).__name__ == "Wedge"]
    dots = [one for one in axes.collections if type(one).__name__ == "PathCollection" and one.get_array() is None]
    known = sum(map(len, bars)) + len(slices) + len(dots)
    if axes.images or axes.tables or axes.child_axes or known != len(axes.patches) + len(axes.collections):
        raise ValueError
    series = [(one, axes.xaxis, one.get_xydata()) for one in axes.lines]
    series += [(one, axes.xaxis, one.get_offsets()) for one in dots]
    for one in bars:
        is_upright = one.orientation == "vertical"
        places = [bar.get_center()[0 if is_upright else 1] for bar in one]
        series.append((one, axes.xaxis if is_upright else axes.yaxis, zip(places, one.datavalues, strict=True)))
    for one, axis, points in series:
        name = one.get_label() if len(series) > 1 and not one.get_label().startswith("_") else ""
        labels = _categories(axis)
        for place, value in points:
            yield f"{name} {labels.get(round(place), float(place))} {float(value)}"
    legend = [text.get_text() for text in axes.get_legend().get_texts()] if axes.get_legend() else []
    for index, one in enumerate(slices):
        yield f"{one.get_label() or ''.join(legend[index : index + 1])} {(one.theta2 - one.theta1) / 3.6:.2f}"


def _categories(axis: Any) -> dict[int, str]:
    """The labels of an axis that has names at its whole numbers."""
    if type(axis.get_major_formatter()).__name__ not in ("StrCategoryFormatter", "FixedFormatter", "FuncFormatter"):
        return {}
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
    return {round(place): label.get_text() for place, label in ticks if label.get_text()}
