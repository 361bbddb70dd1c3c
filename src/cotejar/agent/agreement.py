"""Whether programs that were written apart gave the same answer. Layout may differ; in doubt, they did not."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from pathlib import Path, PurePosixPath

from cotejar.agent.execution import Attempt, CheckResult, Executor, ProgramOutput, SourceCode, probed
from cotejar.lang import lexicon
from cotejar.messages import Phrase, joined, tr
from cotejar.model import Answer, Request
from cotejar.sandbox.base import OUTPUT
from cotejar.util.values import shortened

Token = str | Decimal
Rows = list[list[Token]]
# By a file's name, its tables: one for each sheet, or for each pair of axes.
Contents = dict[str, list[list[str]]]

_CHARTS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf")
# A larger file is compared byte for byte.
_MOST_READ = 2**20
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])-?(?:[1-9]\d{0,2}(?:,\d{3}){1,9}\.\d{1,99}|(?:0|[1-9]\d{0,99})(?:\.\d{1,99})?"
    r"(?:[eE][+-]?\d\d?)?)(?!\w|\.\d))|\w+|[^\s,;:=|\"'$€]"
)
_SAME_WORDS = {"True": "true", "False": "false", "None": "null"}
_DECORATION = re.compile(r"[-=+|: ]*[-=]{3}[-=+|: ]*|(?:Name: .*, )?dtype: \w+")
_LABEL = re.compile(r"([^\W\d][^:=]{0,80})[:=] +(?=\S)")
_SHOWN_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Gist:
    """What a program gave, in the form that is compared."""

    printed: Rows
    # By ending, since programs name their files as they like. Nothing stands for what can't be read.
    files: list[tuple[str, list[Rows] | bytes | None]]
    unread: frozenset[str] = frozenset()  # the names of those

    def agrees_with(self, other: "Gist") -> bool:
        return _same([self.printed, self.files], [other.printed, other.files])

    @property
    def is_empty(self) -> bool:
        """What any filter gives that matches nothing."""
        tokens = [token for row in self.printed for token in row]
        return not self.files and all(token in (0, "[", "]", "{", "}", "null", "false") for token in tokens)


def gist_of(output: ProgramOutput, code: str, instructions: str, contents: Contents) -> Gist:
    is_ordered = bool(lexicon().regex(r"(?i)\b<agent.order>").search(instructions))
    rows_of = partial(_rows, code=code, is_ordered=is_ordered)
    lines = [
        line
        for line in map(str.strip, _canonical(output.text).splitlines())
        if line and not _DECORATION.fullmatch(line) and not _only_names_a_file(line, list(output.files), code)
    ]
    read = {name: _content(name, content, rows_of) for name, content in sorted(output.files.items())}
    read |= {name: [*map(rows_of, contents[name])] for name in read.keys() & contents}
    files = sorted(((PurePosixPath(name).suffix.lower(), one) for name, one in read.items()), key=lambda file: file[0])
    printed = rows_of([_unlabelled(lines[0], code)] if len(lines) == 1 else lines)
    return Gist(printed, files, frozenset(name for name, one in read.items() if one is None))


def _only_names_a_file(line: str, names: list[str], code: str) -> bool:
    """A figure beside the name, or a word that the program doesn't spell out, is part of the answer."""
    rest = line
    for name in names:
        rest = rest.replace(f"{OUTPUT}/{name}", "").replace(name, "")
    return rest != line and not re.search(r"\d", rest) and _is_wording(rest, code)


def _is_wording(line: str, code: str) -> bool:
    """Whether the program spells out all its words, so that none comes from the data."""
    spelt = re.findall(r"\w+", re.sub(r"\\[nt]", " ", code))
    return {*re.findall(r"\w+", line)} <= {*spelt}


def _unlabelled(line: str, code: str) -> str:
    """A label that the program spells out is its wording. One that it doesn't comes from the data."""
    label = _LABEL.match(line)
    return line[label.end() :] if label and label[0].rstrip() in code else line


def _content(name: str, content: bytes, rows_of: Callable[[Sequence[str]], Rows]) -> list[Rows] | bytes | None:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    if name.lower().endswith(_CHARTS):
        return None
    return content if len(content) > _MOST_READ else [rows_of(_canonical(text).splitlines())]


def _canonical(text: str) -> str:
    try:
        return json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text


def _rows(lines: Sequence[str], code: str, is_ordered: bool) -> Rows:
    lines = [line for line in lines if _TOKEN.search(line)]
    rows = [[*map(_token, _TOKEN.finditer(line))] for line in lines]
    first = next((index for index, row in enumerate(rows) if _has_number(row)), len(rows))
    body = rows[first:]
    # Only a table of names and figures has a heading to leave out, and rows that mean the same in any order.
    if first > 2 or len(body) < 2 or not all(_has_number(row) and len(row) > 1 for row in body):
        return rows
    if not is_ordered:
        body.sort(key=lambda row: [one for one in row if isinstance(one, str)])
    # "Best: Ana" and "The best is Ana" above a table are answers, and no heading.
    return [rows[at] for at in range(first) if _LABEL.match(lines[at]) or not _is_wording(lines[at], code)] + body


def _token(match: re.Match[str]) -> Token:
    if match["number"]:
        return Decimal(match[0].replace(",", ""))
    return match[0].lower() if match[0] in lexicon().words("agent.answers") else _SAME_WORDS.get(match[0], match[0])


def _has_number(row: list[Token]) -> bool:
    return any(isinstance(token, Decimal) for token in row)


def _same(one: object, other: object) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return _same_number(one, other) if isinstance(one, Decimal) and isinstance(other, Decimal) else one == other


def _same_number(one: Decimal, other: Decimal) -> bool:
    """But for floating point's noise, or for rounding to two decimals or more that keeps the size."""
    coarse, fine = sorted(-int(number.as_tuple().exponent) for number in (one, other))
    gap, size = abs(one - other), max(abs(one), abs(other))
    if fine <= 0 or coarse == fine < 9:
        return not gap
    # Python prints 12.5 for 12.50.
    is_rounded = coarse > 0 and gap <= Decimal(10) ** -max(coarse, 2) / 2 and gap <= size / 50
    return is_rounded or gap <= size / 10**12


@dataclass(frozen=True, slots=True)
class Candidate:
    """A program that ran and passed the checks."""

    attempt: Attempt
    output: ProgramOutput
    answer: Answer
    gist: Gist = field(repr=False)
    doubts: list[str]
    checked: set[str]  # the files that the caller's checks read
    prompt: Request = field(repr=False)  # what its writer began from, whatever the sample

    def parts(self, saved: Sequence[Path], is_checked: bool, is_agreed: bool) -> list[tuple[str, bool]]:
        """Each part of its answer in words, and whether that was checked or compared."""
        parts: list[tuple[str, bool]] = []
        if self.output.text.strip():
            parts.append((tr("what was printed"), is_checked or is_agreed))
        for name, path in zip(self.output.files, saved, strict=True):
            is_compared = is_agreed and name not in self.gist.unread
            is_chart = is_compared and name.lower().endswith(_CHARTS)
            words = tr("the data of {file}") if is_chart else tr("the file {file}")
            parts.append((words.format(file=path.name), is_compared or name in self.checked))
        return parts


@dataclass(frozen=True, slots=True)
class Vote:
    """Among the candidates, each of which is a vote for its own answer."""

    needed: int
    # The caller asked for it, so that an answer without it is none. Otherwise one that nothing contradicts stands.
    is_demanded: bool
    # A small model's programs agree on nothing found whenever they all look in the wrong place.
    trusts_empty: bool
    candidates: Sequence[Candidate]

    @property
    def camps(self) -> list[list[Candidate]]:
        """The candidates by their answers, the commonest first."""
        camps: list[list[Candidate]] = []
        for candidate in self.candidates:
            own = next((camp for camp in camps if all(one.gist.agrees_with(candidate.gist) for one in camp)), None)
            if own:
                own.append(candidate)
            else:
                camps.append([candidate])
        return sorted(camps, key=len, reverse=True)

    @property
    def is_reached(self) -> bool:
        """Enough programs agree, and they are more than all the others."""
        if not self.can_be_reached(0):
            return False
        # Asked the same thing twice, a model repeats its mistake.
        first, *others = self.camps[0]
        return self.needed == 1 or any(one.prompt != first.prompt for one in others)

    def can_be_reached(self, further: int) -> bool:
        most = max(map(len, self.camps), default=0) + further
        return most >= self.needed and 2 * most > len(self.candidates) + further

    @property
    def chosen(self) -> Candidate | None:
        stands = self.is_reached or (len(self.camps) == 1 and not self.is_demanded)
        return self.camps[0][0] if stands else None

    @property
    def check(self) -> CheckResult | None:
        """None where no agreement was sought, or nothing ran."""
        if self.needed == 1 or not self.candidates:
            return None
        doubt, others = self._doubt(), self.camps[1:]
        dissent = tr("Not every program agreed.") + _listed(others) if others else ""
        return CheckResult("agreement", doubt is None, doubt or dissent)

    def _doubt(self) -> Phrase | None:
        camps = self.camps
        gist = camps[0][0].gist
        if not self.is_reached and len(camps) > 1:
            return tr("The programs disagree.") + _listed(camps)
        if not self.is_reached:
            too_few = tr("Only {count} of the {needed} programs that have to agree gave an answer.")
            return too_few.format(count=len(self.candidates), needed=self.needed)
        if len(gist.unread) == len(gist.files) and not gist.printed:
            return tr("The programs' answer is in pictures or other files that can't be compared.")
        if gist.is_empty and not self.trusts_empty:
            return tr("The programs agree on finding nothing, as they would if they all looked in the wrong place.")
        return None


def _listed(camps: list[list[Candidate]]) -> str:
    told: str = ""
    for first, *_ in camps:
        printed, files = first.output.text.strip(), list(first.output.files.items())[:5]
        sizes = [tr("{name} ({size:,} bytes)", name=name, size=len(content)) for name, content in files]
        heading = tr("Attempt {number} gave:", number=first.attempt.attempt)
        told += "\n\n" + heading + "\n" + joined("\n", filter(None, [shortened(printed, _SHOWN_CHARACTERS), *sizes]))
    return told


async def contents_of(output: ProgramOutput, program: SourceCode, executor: Executor, writer: int) -> Contents:
    """What a program's charts plot and its workbooks hold, as lines of text. Both are read inside the sandbox.

    A file that can't be read whole is left out. A chart's data is caught as the program, run again, saves it.
    """
    calls: list[tuple[str, ProgramOutput | None]] = []
    if workbooks := [name for name in output.files if name.lower().endswith(".xlsx")]:
        calls.append((f"workbooks({workbooks!r})", output))
    if program.language == "python" and any(name.lower().endswith(_CHARTS) for name in output.files):
        calls.append((f"charts({program.code!r})", None))
    found: Contents = {}
    for call, checking in calls:
        execution = await executor.probe(call, checking=checking, writer=writer)
        with suppress(TypeError, AttributeError):
            for name, tables in probed(execution).items():
                # Two runs give the same PNG, where other formats hold the time.
                if not name.lower().endswith(".png") or execution.files.get(name) == output.files.get(name):
                    found[name] = [[*map(str, table)] for table in tables]
    return found
