"""Where a model's prose departs from the solver. It goes by words, so it can miss some."""

import re
from collections import defaultdict

from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.planner.constraints import same_name
from cotejar.planner.verification import Verification
from cotejar.text.folding import fold
from cotejar.text.grammar import sentences_and_lines


def disagreements(text: str, verification: Verification) -> tuple[str, ...]:
    if verification.verdict == "feasible":
        denial = tr("It says that the mission can't be done; the solver found a schedule.")
        return (denial,) * says_it_cannot_be_done(text) + _other_crews(text, verification)
    if verification.verdict == "infeasible":
        impossible = _phrases("impossible")
        if any(_phrases("possible").search(impossible.sub("", sentence)) for sentence in _assertions(text)):
            return (tr("It says that the mission can be done; the solver proved that it can't."),)
        if not any(phrases.search(same_name(text)) for phrases in (impossible, _phrases("shortage"))):
            return (tr("It doesn't say that the mission can't be done, which the solver proved."),)
    return ()


def says_it_cannot_be_done(text: str) -> bool:
    return any(map(_phrases("impossible").search, _assertions(text)))


def _phrases(entry: str) -> re.Pattern[str]:
    return lexicon().regex(rf"\b<planner.{entry}>\b")


def _assertions(text: str) -> list[str]:
    """The sentences that hang on no condition."""
    sentences = map(same_name, re.split(r"[.!?]\s|\n", text))
    return [sentence for sentence in sentences if not _phrases("condition").search(sentence)]


def _other_crews(text: str, verification: Verification) -> tuple[str, ...]:
    crews: defaultdict[str, set[str]] = defaultdict(set)
    for row in verification.schedule:
        crews[row.task].add(row.resource or "")
    found, known = {}, sorted(map(same_name, [*crews, *verification.resources]), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, known))})(?!\w)")
    for sentence in sentences_and_lines(plain := fold(text)):
        names = pattern.findall(" ".join(plain[sentence.start : sentence.stop].split()))
        who = [resource for resource in verification.resources if same_name(resource) in names]
        for task, crew in crews.items():
            if who and same_name(task) in names and crew.isdisjoint(who):
                found[task] = tr("It puts {name} with {task}; the schedule doesn't.", name=who[0], task=task)
    return tuple(found.values())
