"""Rules, changes and schedules in plain words."""

from collections.abc import Iterator

from cotejar.planning.problem.clock import duration
from cotejar.planning.problem.rules import Problem, Rule, Schedule, Span
from cotejar.planning.problem.saying import listed, say
from cotejar.planning.results import Assignment
from cotejar.planning.solving.repair import Repair

_TIMELINE_WIDTH, _LONGEST_LABEL = 48, 28


def in_words(problem: Problem, rule: Rule) -> str:
    if rule.kind == "task":
        job = problem.jobs[rule.owner]
        who = [*job.participants, *(say("{} ({})", "{} ({})", need, _holders(problem, need)) for need in job.needs)]
        return say("{} takes {} in one go", "{} lleva {} de un tirón", job.name, duration(job.minutes)) + (
            say(", with {}.", ", con {}.", listed(who)) if who else "."
        )
    if rule.kind == "after":
        return say("{} comes after {}.", "{} va después de {}.", rule.owner, problem.jobs[rule.owner].after[rule.place])
    if rule.kind == "hours":
        return say("{} has {}.", "{} tiene {}.", rule.owner, duration(problem.resources[rule.owner].minutes or 0))
    if rule.kind == "busy":
        return say(
            "{} is busy from {}.",
            "{} no puede de {}.",
            rule.owner,
            problem.clock.span(*problem.resources[rule.owner].busy[rule.place]),
        )
    spans = listed((problem.clock.span(*span) for span in problem.spans_of(rule)), "or")
    if rule.kind == "available":
        return say("{} is available only from {}.", "{} solo puede de {}.", rule.owner, spans)
    return say("{} must fall within {}.", "{} debe ir de {}.", rule.owner or say("Every task", "Toda tarea"), spans)


def all_in_words(problem: Problem) -> list[str]:
    unlimited = [name for name, resource in problem.resources.items() if resource.minutes is None]
    is_partial = 0 < len(unlimited) < len(problem.resources)
    return [
        *(in_words(problem, rule) for rule in problem.rules()),
        *(say("{} has no limit of hours.", "{} no tiene límite de horas.", name) for name in unlimited if is_partial),
    ]


def _holders(problem: Problem, need: str) -> str:
    return (
        say("from {}", "de {}", listed(able, "or"))
        if (able := problem.able(need))
        else say("which nobody has", "que nadie tiene")
    )


def changes_in_words(repair: Repair) -> Iterator[str]:
    problem, show = repair.problem, repair.problem.clock.span
    for need, name in repair.unmet:
        yield say(
            "Find someone else with {} for {}, for {}.",
            "Busca a alguien más con {} para {}, durante {}.",
            need,
            name,
            duration(problem.jobs[name].minutes),
        )
    for (rule, index), (_, extra) in repair.bends.items():
        if rule.kind == "hours":
            yield say("Give {} {} more.", "Da a {} {} más.", rule.owner, duration(extra))
        elif rule.kind == "busy":
            busy, left = problem.resources[rule.owner].busy[rule.place], repair.bent(rule, index)
            yield say("Free {} from {}", "Libera a {} de {}", rule.owner, show(*busy)) + (
                say(", but for {}.", ", salvo de {}.", show(*left)) if left.start < left.end else "."
            )
        else:
            subject = (
                say("{}'s availability", "la disponibilidad de {}", rule.owner)
                if rule.kind == "available"
                else say("the window of {}", "la franja de {}", rule.owner or say("all tasks", "todas las tareas"))
            )
            narrow, wide = problem.spans_of(rule)[index], repair.bent(rule, index)
            yield say(
                "Widen {}, {}, so that it is {}.",
                "Amplía {}, de {}, para que vaya de {}.",
                subject,
                show(*narrow),
                show(*wide),
            )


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
