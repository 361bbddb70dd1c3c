"""Rules, changes and schedules in plain words."""

from collections.abc import Iterable, Iterator

from cotejar.planning.problem.clock import duration
from cotejar.planning.problem.rules import Problem, Rule, Schedule, Span
from cotejar.planning.results import Assignment
from cotejar.planning.solving.repair import Repair

_TIMELINE_WIDTH, _LONGEST_LABEL = 48, 28


def listed(names: Iterable[str], joiner: str = "and") -> str:
    *first, last = names
    return f"{', '.join(first)} {joiner} {last}" if first else last


def in_words(problem: Problem, rule: Rule) -> str:
    if rule.kind == "task":
        job = problem.jobs[rule.owner]
        who = [*job.participants, *(f"{need} ({_holders(problem, need)})" for need in job.needs)]
        return f"{job.name} takes {duration(job.minutes)} in one go" + (f", with {listed(who)}." if who else ".")
    if rule.kind == "after":
        return f"{rule.owner} comes after {problem.jobs[rule.owner].after[rule.place]}."
    if rule.kind == "hours":
        return f"{rule.owner} has {duration(problem.resources[rule.owner].minutes or 0)}."
    if rule.kind == "busy":
        return f"{rule.owner} is busy from {problem.clock.span(*problem.resources[rule.owner].busy[rule.place])}."
    spans = listed((problem.clock.span(*span) for span in problem.spans_of(rule)), "or")
    if rule.kind == "available":
        return f"{rule.owner} is available only from {spans}."
    return f"{rule.owner or 'Every task'} must fall within {spans}."


def all_in_words(problem: Problem) -> list[str]:
    unlimited = [name for name, resource in problem.resources.items() if resource.minutes is None]
    is_partial = 0 < len(unlimited) < len(problem.resources)
    return [
        *(in_words(problem, rule) for rule in problem.rules()),
        *(f"{name} has no limit of hours." for name in unlimited if is_partial),
    ]


def _holders(problem: Problem, need: str) -> str:
    return f"from {listed(able, 'or')}" if (able := problem.able(need)) else "which nobody has"


def changes_in_words(repair: Repair) -> Iterator[str]:
    problem, show = repair.problem, repair.problem.clock.span
    for need, name in repair.unmet:
        yield f"Find someone else with {need} for {name}, for {duration(problem.jobs[name].minutes)}."
    for (rule, index), (_, extra) in repair.bends.items():
        if rule.kind == "hours":
            yield f"Give {rule.owner} {duration(extra)} more."
        elif rule.kind == "busy":
            busy, left = problem.resources[rule.owner].busy[rule.place], repair.bent(rule, index)
            yield f"Free {rule.owner} from {show(*busy)}" + (
                f", but for {show(*left)}." if left.start < left.end else "."
            )
        else:
            subject = (
                f"{rule.owner}'s availability"
                if rule.kind == "available"
                else f"the window of {rule.owner or 'all tasks'}"
            )
            narrow, wide = problem.spans_of(rule)[index], repair.bent(rule, index)
            yield f"Widen {subject}, {show(*narrow)}, so that it is {show(*wide)}."


def _rows(problem: Problem, schedule: Schedule) -> Iterator[tuple[str, list[str], Span]]:
    for name, booking in sorted(schedule.items(), key=lambda item: item[1].start):
        job = problem.jobs[name]
        yield name, [*job.participants, *filter(None, booking.crew)], Span(booking.start, booking.start + job.minutes)


def assignments(problem: Problem, schedule: Schedule) -> Iterator[Assignment]:
    for name, crew, span in _rows(problem, schedule):
        for who in crew or (None,):
            yield Assignment(name, who, problem.clock.value(span.start), problem.clock.value(span.end))


def timeline(problem: Problem, schedule: Schedule) -> str:
    rows = list(_rows(problem, schedule))
    first, last = rows[0][2].start, max(span.end for *_, span in rows)
    width = min(max(len(name) for name, *_ in rows), _LONGEST_LABEL)
    opening, closing = (
        f"{problem.clock.value(minute)}{' h' * (problem.clock.style == 'hours')}" for minute in (first, last)
    )
    lines = [f"{'':{width}}  {opening} {closing:>{max(0, _TIMELINE_WIDTH - len(opening) - 1)}}"]
    for name, _, span in rows:
        start, end = (round((minute - first) * _TIMELINE_WIDTH / (last - first)) for minute in span)
        bar = "·" * min(start, _TIMELINE_WIDTH - 1) + "█" * max(1, end - start)
        lines.append(f"{name[:width]:{width}}  {bar:·<{_TIMELINE_WIDTH}}")
    return "\n".join(lines)
