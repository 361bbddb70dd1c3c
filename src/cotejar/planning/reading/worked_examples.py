"""Missions with their constraints. Without them the embedded model writes one list for ever."""

from typing import Any


def _span(day: str, start: str | None, end: str | None) -> dict[str, Any]:
    return {"day": day, "from": start, "to": end}


def _resource(name: str, **given: Any) -> dict[str, Any]:
    return {"name": name, "skills": [], "hours": None, "minutes": None, "available": [], "busy": []} | given


def _task(name: str, **given: Any) -> dict[str, Any]:
    return {
        "name": name,
        "needs": [],
        "participants": [],
        "hours": None,
        "minutes": None,
        "windows": [],
        "after": [],
    } | given


WORKED_EXAMPLES = [
    (
        "The fence takes 3 hours of welding and the gate 2 hours of painting. "
        "Omar does welding and has 5 hours. Irene does painting and has 1 hour.",
        {
            "resources": [
                _resource("Omar", skills=["welding"], hours=5),
                _resource("Irene", skills=["painting"], hours=1),
            ],
            "tasks": [_task("fence", needs=["welding"], hours=3), _task("gate", needs=["painting"], hours=2)],
            "windows": [],
            "other_rules": [],
        },
    ),
    (
        "Find half an hour for a call of Marta, Li and Paul on Thursday, between 8:00 and 15:00. "
        "Marta is away on Thursday from 8:30 to 9:45 and from 12:00 to 13:00. Li has nothing on. "
        "Paul can't on Thursday after 14:00.",
        {
            "resources": [
                _resource("Marta", busy=[_span("Thursday", "8:30", "9:45"), _span("Thursday", "12:00", "13:00")]),
                _resource("Li"),
                _resource("Paul", busy=[_span("Thursday", "14:00", None)]),
            ],
            "tasks": [_task("call", participants=["Marta", "Li", "Paul"], hours=0.5)],
            "windows": [_span("Thursday", "8:00", "15:00")],
            "other_rules": [],
        },
    ),
]
