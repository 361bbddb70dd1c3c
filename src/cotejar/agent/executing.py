"""Executions go through the ledger, so that a run that was killed repeats none."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields

from cotejar.agent.inputs import Inputs
from cotejar.agent.results import ProgramOutput
from cotejar.engine.ledger.entries import Work
from cotejar.engine.run import Run
from cotejar.sandbox.contract import Execution, Language, Program, SandboxLimits
from cotejar.sandbox.opening import ReadySandbox


@dataclass(frozen=True, slots=True)
class Executor:
    run: Run
    ready: ReadySandbox
    limits: SandboxLimits
    inputs: Inputs

    async def execute(
        self, code: str, language: Language, *, checking: ProgramOutput | None = None, writer: int = 0
    ) -> tuple[Execution, bool]:
        """The execution, and whether the ledger had it. A check gets the output on its standard input.

        Each writer's program is run anew, or one that gives a random answer would agree with its twin.
        """
        sandbox = self.ready.sandbox
        if checking:
            program = Program(code, language, self.inputs.files, checking.text.encode(), checking.files)
        else:
            program = Program(code, language, self.inputs.files, self.inputs.stdin)

        async def do() -> Work:
            execution = await sandbox.run(program, self.limits)
            facts = {each.name: getattr(execution, each.name) for each in fields(execution) if each.name != "files"}
            return Work(json.dumps(facts, ensure_ascii=False), execution.files)

        step = "check" if checking else "execution"
        key = self._key(program, checking, writer)
        work, from_ledger = await self.run.once(key, do, by=sandbox.name, step=step)
        stored = json.loads(work.text)
        return Execution(**stored | {"files": work.files, "left_out": tuple(stored["left_out"])}), from_ledger

    def _key(self, program: Program, checking: ProgramOutput | None, writer: int) -> str:
        """Part of the stored format: all that could change what a program does."""
        checked = checking and [
            checking.text,
            {name: hashlib.sha256(data).hexdigest() for name, data in checking.files.items()},
        ]
        box = [self.ready.sandbox.name, self.ready.sandbox.identity, self.ready.versions]
        limits = {name: float(value) for name, value in asdict(self.limits).items()}
        parts = [
            "execution",
            program.code,
            program.language,
            self.inputs.digests,
            self.inputs.piped,
            checked,
            box,
            limits,
            *([writer] if writer else []),
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
