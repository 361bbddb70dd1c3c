"""Confirms a schedule in plain Python, sharing no logic with the solver."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cotejar.planner.problem import Activity, Problem, Resource, Schedule, Span


def faults(problem: Problem, schedule: Schedule) -> list[str]:
    """The kinds of rule that it breaks."""
    if schedule.keys() != problem.jobs.keys():
        return ["tasks"]
    found: list[str] = []
    work: defaultdict[str, list[Span]] = defaultdict(list)
    for job in problem.jobs.values():
        found += _of_task(problem, job, schedule)
        booking = schedule[job.name]
        for name in filter(None, (*job.participants, *booking.crew)):
            work[name].append(Span(booking.start, booking.start + job.minutes))
    for resource in problem.resources.values():
        found += _of_resource(resource, sorted(work[resource.name]))
    return found


def _of_task(problem: Problem, job: Activity, schedule: Schedule) -> Iterator[str]:
    booking = schedule[job.name]
    span = Span(booking.start, booking.start + job.minutes)
    if len(booking.crew) != len(job.needs) or not all(
        name is not None and name in problem.resources and need in problem.resources[name].skills
        for name, need in zip(booking.crew, job.needs, strict=True)
    ):
        yield "skills"
    if span.start < problem.begins or not _within(span, job.windows) or not _within(span, problem.windows):
        yield "windows"
    if any(schedule[earlier].start + problem.jobs[earlier].minutes > span.start for earlier in job.after):
        yield "order"


def _of_resource(resource: Resource, work: list[Span]) -> Iterator[str]:
    if any(first.end > second.start for first, second in pairwise(work)):
        yield "overlap"
    if resource.minutes is not None and sum(span.end - span.start for span in work) > resource.minutes:
        yield "hours"
    if not all(_within(span, resource.available) for span in work):
        yield "availability"
    if any(span.start < busy.end and busy.start < span.end for span in work for busy in resource.busy):
        yield "busy"


def _within(span: Span, allowed: Sequence[Span]) -> bool:
    return not allowed or any(each.start <= span.start and span.end <= each.end for each in allowed)
