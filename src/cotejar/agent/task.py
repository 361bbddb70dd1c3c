"""A task's settings, checked before anything is paid."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cotejar.agent.checks import ENDINGS, Check, Checks, Script
from cotejar.agent.replies import SourceCode, language_of
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.sandbox.base import OUTPUT, Language, SandboxLimits
from cotejar.sandbox.registry import ReadySandbox
from cotejar.schema.loading import SchemaSource, load_schema
from cotejar.util.files import read_text_file

LanguageChoice = Literal["auto", "python", "node"]

MAX_ITERATIONS, MAX_AGREE = 50, 10
MAX_CHARACTERS = 200_000  # of the instructions, and of the initial code


@dataclass(frozen=True, slots=True)
class CodeTask:
    instructions: str = field(repr=False)
    languages: Sequence[Language]  # those that the program may be in
    initial: SourceCode | None
    max_iterations: int
    limits: SandboxLimits
    checks: Checks
    review: bool
    mask: bool
    agree: int | None  # None leaves it to the model

    @property
    def most_attempts(self) -> int:
        return most_attempts(self.max_iterations, self.agree)


def most_attempts(max_iterations: int, agree: int | None) -> int:
    """Each program that is demanded beside the first brings one more."""
    return max_iterations + (agree or 1) - 1


def checked_instructions(instructions: object) -> str:
    if not isinstance(instructions, str) or not instructions.strip():
        raise InputError(tr("Say what the program should do: the instructions are empty."))
    if len(instructions) > MAX_CHARACTERS:
        raise InputError(tr("The instructions are over {most:,} characters. Pass data as a file.", most=MAX_CHARACTERS))
    return instructions.strip()


def check_counts(max_iterations: object, agree: object) -> None:
    agree = 1 if agree is None else agree
    for option, count, most in (("--max-iterations", max_iterations, MAX_ITERATIONS), ("--agree", agree, MAX_AGREE)):
        if type(count) is not int or not 1 <= count <= most:
            raise InputError(tr("{flag} must be a whole number from 1 to {most}.", flag=option, most=most))


def initial_program(initial: str | os.PathLike[str] | None, language: LanguageChoice) -> SourceCode | None:
    """A text is the code itself, unless it is only the name of a script."""
    if initial is None:
        return None
    if isinstance(initial, str) and "\n" not in initial and "#" not in initial and initial.endswith(tuple(ENDINGS)):
        initial = Path(initial)
    code = (initial if isinstance(initial, str) else read_text_file(Path(initial))).replace("\r\n", "\n").strip("\n")
    if len(code) > MAX_CHARACTERS:
        raise InputError(tr("The initial code is over {most:,} characters.", most=MAX_CHARACTERS))
    named = None if isinstance(initial, str) else ENDINGS.get(Path(initial).suffix.lower())
    found = named if named != "sh" and named else language_of(code)
    return SourceCode(code, found or ("node" if language == "node" else "python")) if code.strip() else None


def load_checks(checks: Check | Sequence[Check], expect_files: Sequence[str], schema: "SchemaSource | None") -> Checks:
    listed = [checks] if isinstance(checks, str | os.PathLike) or callable(checks) else checks
    patterns = [expect_files] if isinstance(expect_files, str) else expect_files
    return Checks(
        [pattern.removeprefix(f"{OUTPUT}/") for pattern in patterns],
        None if schema is None else load_schema(schema),
        [Script.read(check) if isinstance(check, str | os.PathLike) else check for check in listed],
    )


def usable_languages(choice: LanguageChoice, checks: Checks, ready: ReadySandbox) -> list[Language]:
    if choice not in ("auto", "python", "node"):
        raise InputError(tr("--language must be auto, python or node."))
    needed = {choice, *(check.language for check in checks.others if isinstance(check, Script))} - {"auto", "sh"}
    if missing := sorted(needed - set(ready.languages)):
        message = tr("The {name} sandbox has no {language}. Install it, or use another image.")
        raise InputError(message.format(name=ready.sandbox.name, language=missing[0]))
    return ready.languages if choice == "auto" else [choice]
