"""The code agent as a tool that another agent can call."""

from collections.abc import Mapping
from typing import Any, Unpack

from cotejar.agent.api import CodeOptions, acode
from cotejar.agent.inputs import checked_paths
from cotejar.agent.profile import shortened
from cotejar.agent.results import CodeResult
from cotejar.core.errors import InputError
from cotejar.engine.options import run_options_in
from cotejar.engine.sync import run_sync
from cotejar.schemas.schema import Schema

_LONGEST_RESPONSE = 20_000


class CodeAgent:
    """`code` with its options set. Whoever calls the tool gives a task and data, but no path, limit or model."""

    def __init__(
        self, *, name: str = "run_code", description: str | None = None, **options: Unpack[CodeOptions]
    ) -> None:
        run_options_in(options, CodeOptions)
        self._options = options
        files = ", ".join(checked_paths(options.get("files", ())))
        self.name = name
        self.description = description or (
            "Does a task by writing a program and running it in a sandbox with no network. Use it to calculate, to "
            "analyse data, and to make charts or files. Only a status of success comes with an answer, and "
            "unless it is verified that answer is only what a program printed."
            + f" It can read: {files}."
            * bool(files)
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
                raise InputError(f"The arguments are wrong: {problems[0].message}")
            result = await self.arun(**given)
        except InputError as error:
            # The calling model can mend its call if it is told.
            return {
                "status": "failed",
                "verified": False,
                "response": str(error),
                "final_code": None,
                "files": [],
                "warnings": [],
            }
        whole = result.to_json() | {"response": shortened(result.response, _LONGEST_RESPONSE)}
        brief = {name: whole[name] for name in ("status", "verified", "response", "final_code", "files", "warnings")}
        return brief | {name: True for name in ("recorded", "fallback") if whole[name]}
