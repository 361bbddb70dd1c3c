"""A program: found in a reply, run through the ledger so that a killed run repeats none, and judged by its end."""

import ast
import hashlib
import json
import re
import signal
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from cotejar.lang import lexicon
from cotejar.ledger.entries import Work
from cotejar.messages import tr
from cotejar.run import Run
from cotejar.sandbox.base import OUTPUT, Execution, Language, Program, SandboxLimits
from cotejar.sandbox.registry import Sandbox

TAGS: dict[Language, str] = {"python": "python", "node": "javascript"}
# In a printed text, what follows this is the result of a probe.
MARK = "\n--- probe ---\n"

_PROBE = Path(__file__).with_name("probe.py")
_LANGUAGE_OF: dict[str, Language] = {
    **dict.fromkeys(("python", "python3", "py"), "python"),
    **dict.fromkeys(("javascript", "js", "node", "nodejs", "mjs", "cjs"), "node"),
}
# A block is closed by a fence as long as its first, that is not indented much further.
_BLOCK = re.compile(
    r"^(?P<indent>[ \t]*+)[^`\n]{0,300}?(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<tag>[\w.+#-]*+)[^`\n]*+$"
    r"(?P<code>.*?)(?P<closing>^(?P=indent)?[ \t]{0,3}(?P=fence)[`~ \t]*+$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_LIKE_JAVASCRIPT = re.compile(r"\bconsole\.log\(|\brequire\(['\"]|^(?:const|let) \w+ =", re.MULTILINE)
_NON_VALUES = frozenset({"None", "nan", "NaN", "NaT", "<NA>", "undefined", "[object Object]"})
# How Python shows a generator, a function or the like.
_UNREAD = re.compile(r"<[^\n]{1,200} at 0x[0-9a-f]+>")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):$|^\w*Error\b.*\n +at .+:\d+:\d+", re.MULTILINE)
_CATCHES = re.compile(r"^\s*except\b|\bcatch\b", re.MULTILINE)
_APOLOGY = r"(?:\w*Error|<agent.apology>)(?:$|:| <agent.while> )"
_DRAWS = re.compile(r"\bplt\.(?:show|plot|barh?|pie|hist|scatter|savefig)\(|\.plot(?:\.\w+)?\(")


@dataclass(frozen=True, slots=True)
class SourceCode:
    code: str = field(repr=False)
    language: Language


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    passed: bool
    detail: str = field(default="", repr=False)

    @classmethod
    def of(cls, name: str, problem: str | None) -> "CheckResult":
        return cls(name, problem is None, problem or "")


@dataclass(frozen=True, slots=True)
class Attempt:
    attempt: int  # from 1
    code: str | None = field(repr=False)  # None where the reply held no program
    language: str | None = None
    output: str = field(default="", repr=False)
    # Why it failed, with what the program wrote on standard error. None for an attempt that succeeded.
    error: str | None = field(default=None, repr=False)
    stderr: str = field(default="", repr=False)
    exit_code: int | None = None
    limit: str | None = None  # time, memory, processes, disk or output
    executed: bool = False
    from_ledger: bool = False  # the execution is an earlier one
    seconds: float = 0.0
    checks: tuple[CheckResult, ...] = ()


@dataclass(frozen=True, slots=True)
class ProgramOutput:
    """What a check is given: the printed text, and the files by their names under /output."""

    text: str = field(repr=False)
    files: dict[str, bytes] = field(repr=False)


def program_in(reply: str, *, cut: bool) -> SourceCode | str:
    """The program, or what is wrong with the reply."""
    found = [*_BLOCK.finditer(reply.replace("\r\n", "\n"))]
    blocks = [(one["tag"].lower(), textwrap.dedent(one["code"]).strip("\n")) for one in found]
    if cut and not (found and found[-1]["closing"]):
        return tr("The reply was cut off at its limit of tokens, so it was not run. Write a shorter program.")
    tagged = [SourceCode(code, _LANGUAGE_OF[tag]) for tag, code in blocks if tag in _LANGUAGE_OF and code.strip()]
    untagged = [code for tag, code in blocks if not tag] if blocks else [reply.strip()]
    programs = set(tagged) or {SourceCode(code, language) for code in untagged if (language := language_of(code))}
    if len(programs) > 1:
        return tr("The reply holds several programs, so none was run. Write one.")
    return programs.pop() if programs else tr("The reply holds no program in Python or JavaScript.")


def language_of(code: str) -> Language | None:
    if _LIKE_JAVASCRIPT.search(code):
        return "node"
    tree = parsed(code)
    return "python" if tree and any(isinstance(node, ast.Call | ast.FunctionDef) for node in ast.walk(tree)) else None


def parsed(code: str) -> ast.Module | None:
    try:
        # A warning would quote the code.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Executor:
    """`files` are a private copy of the inputs, and `piped` is the name that piped data has among them."""

    def __init__(
        self, run: Run, sandbox: Sandbox, limits: SandboxLimits, files: dict[str, Path], piped: str | None
    ) -> None:
        self.run, self.sandbox, self.limits, self.files, self.piped = run, sandbox, limits, files, piped
        self._digests = {name: _digest(path) for name, path in files.items()}

    async def execute(
        self, program: SourceCode, *, checking: ProgramOutput | None = None, writer: int = 0
    ) -> tuple[Execution, bool]:
        """The execution, and whether the ledger had it. A check gets the output on its standard input.

        Each writer's program is run anew, or one that gives a random answer would agree with its twin.
        """
        stdin = checking.text.encode() if checking else self.files[self.piped] if self.piped else b""
        boxed = Program(program.code, program.language, self.files, stdin, checking.files if checking else None)

        async def do() -> Work:
            execution = await self.sandbox.run(boxed, self.limits)
            facts = {each.name: getattr(execution, each.name) for each in fields(execution) if each.name != "files"}
            return Work(json.dumps(facts, ensure_ascii=False), execution.files)

        key, step = self._key(program, checking, writer), "check" if checking else "execution"
        work, from_ledger = await self.run.once(key, do, by=self.sandbox.name, step=step)
        stored = json.loads(work.text)
        return Execution(**stored | {"files": work.files, "left_out": tuple(stored["left_out"])}), from_ledger

    async def probe(self, call: str, *, checking: ProgramOutput | None = None, writer: int = 0) -> Execution:
        """Calls a function of `probe.py` in the sandbox."""
        code = f"{_PROBE.read_text('utf-8')}\nprint({MARK!r} + json.dumps({call}), file=sys.__stdout__)"
        return (await self.execute(SourceCode(code, "python"), checking=checking, writer=writer))[0]

    def _key(self, program: SourceCode, checking: ProgramOutput | None, writer: int) -> str:
        """Part of the stored format: all that could change what a program does."""
        made = checking and {name: hashlib.sha256(data).hexdigest() for name, data in checking.files.items()}
        given = [self._digests, self.piped, checking and [checking.text, made]]
        box = [self.sandbox.name, self.sandbox.identity, self.sandbox.versions]
        limits = {name: float(value) for name, value in asdict(self.limits).items()}
        parts = ["execution", program.code, program.language, *given, box, limits, *([writer] if writer else [])]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def probed(execution: Execution) -> Any:
    """What a probe gave. A program can spoil that, so nothing is known of its form."""
    try:
        return json.JSONDecoder().raw_decode(execution.stdout.partition(MARK)[2])[0]
    except (ValueError, RecursionError):
        return None


def fault_of(execution: Execution, code: str, instructions: str, limits: SandboxLimits) -> str | None:
    if execution.limit:
        return tr("The program hit {limit}.", limit=limits.describe(execution.limit))
    if execution.exit_code is None:
        return tr("The sandbox ended before the program had given its result.")
    if execution.exit_code:
        names = {128 + number: number.name for number in signal.Signals}
        ending = f" ({names[execution.exit_code]})" if execution.exit_code in names else ""
        return tr("The program failed with exit status {status}.", status=f"{execution.exit_code}{ending}")
    printed, made = execution.stdout.strip(), any(execution.files.values())
    lost = " " + left_behind(execution.left_out[:1]) if execution.left_out else ""
    if not printed and not made:
        return tr("The program gave no output: it printed nothing and left no file in {folder}.", folder=OUTPUT) + lost
    # A task may well be about errors, or ask for None.
    is_about_errors = lexicon().regex("(?i)traceback|<agent.error>").search(instructions)
    last_line = printed.rpartition("\n")[2]
    is_apology = _CATCHES.search(code) and lexicon().regex(_APOLOGY).match(last_line) and not is_about_errors
    if is_apology or _TRACEBACK.search(execution.stderr):
        return tr("The program met an error and went on as if it had not. Mend the cause instead of catching it.")
    if (printed in _NON_VALUES or _UNREAD.fullmatch(printed)) and printed.lower() not in instructions.lower():
        return tr("The program printed only {printed}, which is no answer.", printed=printed)
    if not made and _DRAWS.search(code):
        return tr("The program draws a chart that nobody can see. Save it in {folder}.", folder=OUTPUT) + lost
    return None


def left_behind(names: Sequence[str]) -> str:
    return tr("Only regular files with plain names come back, not {names}.", names=", ".join(map(repr, names)))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
