"""Runs a program, through the ledger so that a killed run repeats none, and says why an execution is no answer."""

import hashlib
import json
import re
import signal
from dataclasses import asdict, dataclass, fields

from cotejar.agent.inputs import Inputs
from cotejar.agent.results import ProgramOutput
from cotejar.core.phrases import Phrase
from cotejar.engine.ledger.entries import Work
from cotejar.engine.run import Run
from cotejar.sandbox.contract import OUTPUT, Execution, Language, Program, SandboxLimits
from cotejar.sandbox.opening import ReadySandbox

_NON_VALUES = frozenset({"None", "nan", "NaN", "NaT", "<NA>", "undefined", "[object Object]"})
# How Python shows a generator, a function or the like.
_UNREAD = re.compile(r"<[^\n]{1,200} at 0x[0-9a-f]+>")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):$|^\w*Error\b.*\n +at .+:\d+:\d+", re.MULTILINE)
_CATCHES = re.compile(r"^\s*except\b|\bcatch\b", re.MULTILINE)
_APOLOGY = re.compile(r"(?:\w*Error|An (?:unexpected )?error occurred|Ocurrió un error)(?:$|:| (?:al|reading|while) )")
_DRAWS = re.compile(r"\bplt\.(?:show|plot|barh?|pie|hist|scatter|savefig)\(|\.plot(?:\.\w+)?\(")
_LIMITS = {"time": "tiempo", "memory": "memoria", "processes": "procesos", "disk": "disco", "output": "texto"}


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


def fault_of(execution: Execution, code: str, instructions: str, limits: SandboxLimits) -> str | None:
    if execution.limit:
        return Phrase(
            f"The program hit {limits.describe(execution.limit)}.",
            f"El programa llegó al límite de {_LIMITS[execution.limit]}.",
        )
    if execution.exit_code is None:
        return Phrase(
            "The sandbox ended before the program had given its result.",
            "El entorno aislado terminó antes que el programa.",
        )
    if execution.exit_code:
        names = {128 + number: number.name for number in signal.Signals}
        ending = f" ({names[execution.exit_code]})" if execution.exit_code in names else ""
        return Phrase(
            f"The program failed with exit status {execution.exit_code}{ending}.",
            f"El programa falló, con el código {execution.exit_code}{ending}.",
        )
    printed, made = execution.stdout.strip(), any(execution.files.values())
    left_out = (
        f" Only regular files with plain names come back, not {execution.left_out[0]!r}." if execution.left_out else ""
    )
    if not printed and not made:
        return Phrase(
            f"The program gave no output: it printed nothing and left no file in {OUTPUT}.{left_out}",
            "El programa no escribió nada ni dejó ningún archivo.",
        )
    # A task may well be about errors, or ask for None.
    is_about_errors = "error" in instructions.lower() or "traceback" in instructions.lower()
    is_apology = _CATCHES.search(code) and _APOLOGY.match(printed.rpartition("\n")[2]) and not is_about_errors
    if is_apology or _TRACEBACK.search(execution.stderr):
        return Phrase(
            "The program met an error and went on as if it had not. Mend the cause instead of catching it.",
            "El programa encontró un error y siguió como si nada.",
        )
    if (printed in _NON_VALUES or _UNREAD.fullmatch(printed)) and printed.lower() not in instructions.lower():
        return Phrase(
            f"The program printed only {printed}, which is no answer.",
            f"El programa solo escribió {printed}, que no es una respuesta.",
        )
    if not made and _DRAWS.search(code):
        return Phrase(
            f"The program draws a chart that nobody can see. Save it in {OUTPUT}.{left_out}",
            "El programa dibuja un gráfico, pero no lo guarda.",
        )
    return None
