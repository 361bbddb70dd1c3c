"""What a program's charts plot and its workbooks hold, as lines of text. Both are read inside the sandbox."""

import json
from contextlib import suppress
from pathlib import Path

from cotejar.agent.execution import Executor
from cotejar.agent.replies import SourceCode
from cotejar.agent.results import ProgramOutput

# By a file's name, its tables: one for each sheet, or for each pair of axes.
Contents = dict[str, list[list[str]]]

CHARTS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf")
_PROBE = Path(__file__).with_name("probe.py")
_MARK = "\n--- contents ---\n"


async def contents_of(output: ProgramOutput, program: SourceCode, executor: Executor, writer: int) -> Contents:
    """A file that can't be read whole is left out. A chart's data is caught as the program, run again, saves it."""
    calls: list[tuple[str, ProgramOutput | None]] = []
    if workbooks := [name for name in output.files if name.lower().endswith(".xlsx")]:
        calls.append((f"workbooks({workbooks!r})", output))
    if program.language == "python" and any(name.lower().endswith(CHARTS) for name in output.files):
        calls.append((f"charts({program.code!r})", None))
    found: Contents = {}
    for call, checking in calls:
        probe = f"{_PROBE.read_text('utf-8')}\nprint({_MARK!r} + json.dumps({call}))"
        execution, _ = await executor.execute(probe, "python", checking=checking, writer=writer)
        # A program may leave the mark too, with anything after it.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            for name, tables in json.loads(execution.stdout.partition(_MARK)[2]).items():
                # Two runs give the same PNG, where other formats hold the time.
                if not name.lower().endswith(".png") or execution.files.get(name) == output.files.get(name):
                    found[name] = [[*map(str, table)] for table in tables]
    return found
