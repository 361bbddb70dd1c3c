"""Where a model's prose departs from the solver. It goes by words, in English and Spanish, so it can miss some."""

import re
from collections import defaultdict

from cotejar.planning.problem.constraints import same_name
from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import Mission
from cotejar.planning.solving.verification import Verification

_SAYS_NO = re.compile(
    r"\b(?:infeasible|unfeasible|impossible|inviable|imposible|irrealizable"
    r"|(?:not|isn.t) (?:be )?(?:feasible|possible|viable|achievable)|no es (?:factible|posible|viable)"
    r"|(?:cannot|can.t|can not) be (?:done|completed|achieved|accomplished|scheduled)"
    r"|no (?:se puede|puede) (?:hacer|cumplir|completar|realizar)\w*"
    r"|no (?:common|suitable|available|feasible) (?:time|slot))\b"
)
_ADMITS_A_LACK = re.compile(
    r"\b(?:deficit|shortfall|short\b|not enough|insufficient|insuficiente|faltan?\b|no hay suficiente)"
)
_SAYS_YES = re.compile(
    r"\b(?:is (?:fully |entirely )?(?:feasible|achievable)|can be (?:done|completed)|es (?:factible|viable))\b"
)
_CONDITION = re.compile(r"\b(?:if|unless|would|without|only|otherwise|si|seria|sin|solo|salvo)\b")


def says_it_cannot_be_done(text: str) -> bool:
    return any(_SAYS_NO.search(sentence) and not _CONDITION.search(sentence) for sentence in _sentences(text))


def disagreements(text: str, verification: Verification) -> list[str]:
    if verification.verdict == "infeasible":
        plain = [sentence for sentence in _sentences(text) if not _CONDITION.search(sentence)]
        if any(_SAYS_YES.search(_SAYS_NO.sub("", sentence)) for sentence in plain):
            return [
                say(
                    "It says that the mission can be done; the solver proved that it can't.",
                    "Dice que la misión es viable, y está demostrado que no.",
                )
            ]
        if not (_SAYS_NO.search(same_name(text)) or _ADMITS_A_LACK.search(same_name(text))):
            return [
                say(
                    "It doesn't say that the mission can't be done, which the solver proved.",
                    "No dice que la misión es inviable, y está demostrado que lo es.",
                )
            ]
    if verification.verdict != "feasible":
        return []
    denial = [
        say(
            "It says that the mission can't be done; the solver found a schedule.",
            "Dice que la misión es inviable, pero hay un horario.",
        )
    ] * says_it_cannot_be_done(text)
    return denial + _other_crews(text, verification)


def _sentences(text: str) -> list[str]:
    return [same_name(sentence) for sentence in re.split(r"[.!?]\s|\n", text)]


def _other_crews(text: str, verification: Verification) -> list[str]:
    crews: defaultdict[str, set[str]] = defaultdict(set)
    for row in verification.schedule:
        crews[row.task].add(row.resource or "")
    read = Mission(text, [*crews, *verification.resources])
    named: defaultdict[range, set[str]] = defaultdict(set)
    for start, _, name in read.names:
        named[read.sentence(start)].add(name)
    found = {}
    for names in named.values():
        who = [resource for resource in verification.resources if same_name(resource) in names]
        for task, crew in crews.items():
            if who and same_name(task) in names and crew.isdisjoint(who):
                found[task] = say(
                    "It puts {} with {}; the schedule doesn't.", "Pone a {} en {}, y el horario no.", who[0], task
                )
    return list(found.values())
