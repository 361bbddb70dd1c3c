"""`cotejar.code`: describe a task, get a program that ran, and its result."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from cotejar.agent.execution import Executor
from cotejar.agent.loop import CodeResult, Loop, Observers
from cotejar.agent.task import CodeOptions, CodeTask, checked_paths
from cotejar.errors import BudgetExceeded, InputError, ModelError, SandboxError, StorageError
from cotejar.messages import tr
from cotejar.options import run_options_in
from cotejar.run import open_run
from cotejar.sandbox.base import SandboxLimits
from cotejar.sandbox.registry import open_sandbox
from cotejar.schema.schema import Schema
from cotejar.util.files import replacing, scratch_folder
from cotejar.util.loops import run_sync
from cotejar.util.values import shortened

_REPORTED = ("status", "verified", "covered", "unchecked", "final_code", "response", "warnings")
_REPORTED_OF_ATTEMPT = ("attempt", "code", "output", "error")
_FAILED_CALL = {"status": "failed", "verified": False, "response": "", "final_code": None, "files": [], "warnings": []}
_LONGEST_RESPONSE = 20_000


def code(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """Have a model write a program, run it in a sandbox, and mend it until it works or the attempts are used up."""
    return run_sync(acode(instructions, **options))


async def acode(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """`code` for async code."""
    on_attempt = options.get("on_attempt")
    return await solve(instructions, options, Observers(when_over=on_attempt) if on_attempt else Observers())


class CodeAgent:
    """`code` as another agent's tool. Whoever calls it gives a task and data, but no path, limit or model."""

    def __init__(
        self, *, name: str = "run_code", description: str | None = None, **options: Unpack[CodeOptions]
    ) -> None:
        run_options_in(options, CodeOptions)
        self._options = options
        files = ", ".join(checked_paths(options.get("files", ())))
        readable = f" It can read: {files}." if files else ""
        self.name = name
        self.description = description or (
            "Does a task by writing a program and running it in a sandbox with no network. Use it to calculate, to "
            "analyse data, and to make charts or files. Only a status of success comes with an answer, and "
            "unless it is verified that answer is only what a program printed." + readable
        )
        self.input_schema: dict[str, Any] = {
            "type": "object",
            "properties": {
                "instructions": {"type": "string", "description": "The task, in plain words."},
                "data": {"type": "string", "description": "Text for the program to read, such as CSV or JSON."},
            },
            "required": ["instructions"],
            "additionalProperties": False,
        }

    def run(self, instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
        """The whole result, for your own code. These options replace the agent's."""
        return run_sync(self.arun(instructions, **options))

    async def arun(self, instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
        return await acode(instructions, **(self._options | options))

    def __call__(self, instructions: str | Mapping[str, Any] | None = None, **arguments: Any) -> dict[str, Any]:
        """A tool call, with its arguments by name or as one mapping. The result is short, and is JSON."""
        return run_sync(self.acall(instructions, **arguments))

    async def acall(self, instructions: str | Mapping[str, Any] | None = None, **arguments: Any) -> dict[str, Any]:
        given = {**(instructions if isinstance(instructions, Mapping) else {"instructions": instructions}), **arguments}
        given = {name: value for name, value in given.items() if value is not None}
        try:
            if problems := Schema(self.input_schema).problems(given):
                raise InputError(tr("The arguments are wrong: {message}", message=problems[0].message))
            result = await self.arun(**given)
        except InputError as error:
            # The calling model can mend its call if it is told.
            return deepcopy(_FAILED_CALL) | {"response": str(error)}
        whole = result.to_json() | {"response": shortened(result.response, _LONGEST_RESPONSE)}
        return {name: whole[name] for name in (*_FAILED_CALL, *filter(whole.get, ("recorded", "fallback")))}


async def solve(instructions: str, options: CodeOptions, observers: Observers) -> CodeResult:
    run_options, task = run_options_in(options, CodeOptions), CodeTask(instructions, options)
    _check_folder(folder := Path(options.get("output_dir", "output")))
    sandbox = await open_sandbox(options.get("sandbox", "auto"), options.get("sandbox_image"))
    task.fit_to(sandbox)
    limits = options.get("limits", SandboxLimits())
    with scratch_folder() as copies:
        inputs = task.copy_inputs(copies)
        async with open_run("code", run_options) as run:
            loop = Loop(task, Executor(run, sandbox, limits, *inputs), observers)
            try:
                made = await run.model.on_reachable(loop.work)
                result = loop.result(_save_files(made, folder))
            except (ModelError, BudgetExceeded, SandboxError, StorageError) as error:
                with suppress(StorageError):
                    run.note_outcome(f"attempt {len(loop.attempts) + 1}", "pending")
                made, result = {}, loop.result((), stopped_by=error)
            attempts = [{name: getattr(one, name) for name in _REPORTED_OF_ATTEMPT} for one in loop.attempts]
            # The files are in the ledger already, so their hashes stand for them.
            files = {name: hashlib.sha256(content).hexdigest() for name, content in made.items()}
            # The service shows this, so it names no folder.
            shown = loop.result(tuple(map(Path, made))) if made else result
            report = {name: getattr(shown, name) for name in _REPORTED}
            run.keep_report(report | {"attempts": attempts, "files": files})
            return result


def _check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        message = tr("Files can't be saved in {folder}: {nearest} is not a folder that can be written.")
        raise InputError(message.format(folder=folder, nearest=nearest))


def _save_files(files: Mapping[str, bytes], folder: Path) -> tuple[Path, ...]:
    try:
        return tuple(_save(folder, name, content) for name, content in files.items())
    except OSError as error:
        message = tr(
            "The files can't be saved in {folder}: {cause}. They are in the ledger, so the same "
            "command with another --output-dir gives them at no cost."
        )
        raise StorageError(message.format(folder=folder, cause=error.strerror)) from None


def _save(folder: Path, name: str, content: bytes) -> Path:
    wanted = folder / name
    if not wanted.parent.resolve().is_relative_to(folder.resolve()):  # through a link that the folder holds
        wanted = folder / name.replace("/", "_")
    wanted.parent.mkdir(parents=True, exist_ok=True)
    paths = (wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted for number in count(1))
    path = next(path for path in paths if not os.path.lexists(path) or _holds(path, content))
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def _holds(path: Path, content: bytes) -> bool:
    is_alike = path.is_file() and not path.is_symlink() and path.stat().st_size == len(content)
    return is_alike and path.read_bytes() == content
