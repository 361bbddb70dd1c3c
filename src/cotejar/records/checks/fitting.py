"""The record must fit its schema."""

from collections.abc import Iterable, Iterator

from cotejar.records.checks.drafts import Draft
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.schemas.paths import show_path
from cotejar.schemas.problems import Problem


def _kind(code: str, es: str, *, final: bool) -> Kind:
    """The English is the validator's own message."""
    return Kind(code, Reason.INVALID, "{message}", es, final=final)


# A value that is absent or misshapen may be the reader's failing; one that breaks a limit is the text's.
MISSING = _kind("missing", "falta este valor", final=False)
MISSHAPEN = _kind("misshapen", "el valor no tiene la forma que se pide", final=False)
NOT_A_CHOICE = _kind("not_a_choice", "el valor no está entre las opciones", final=False)
TOO_HIGH = _kind("too_high", "{value} supera el máximo de {limit}", final=True)
TOO_LOW = _kind("too_low", "{value} no llega al mínimo de {limit}", final=True)
NOT_ALLOWED = _kind("not_allowed", "el valor no cumple lo que se pide ({keyword})", final=True)

_LIMITS = {"maximum": TOO_HIGH, "minimum": TOO_LOW}


def fits(task: Task, draft: Draft) -> Iterator[Objection]:
    return misfits(draft, draft.problems)


def misfits(draft: Draft, problems: Iterable[Problem]) -> Iterator[Objection]:
    for problem in problems:
        message = problem.message.removeprefix(f"{show_path(problem.path)}: ")
        words = message.split()
        limit = {"value": words[0], "limit": words[-1]} if problem.keyword in _LIMITS else {}
        spans = draft.spans(problem.path) if problem.path else []
        yield _kind_of(problem).at(problem.path, spans, keyword=problem.keyword, message=message, **limit)


def _kind_of(problem: Problem) -> Kind:
    if problem.keyword in ("null", "required"):
        return MISSING
    if problem.mendable:
        return NOT_A_CHOICE if problem.keyword == "enum" else MISSHAPEN
    return _LIMITS.get(problem.keyword, NOT_ALLOWED)
