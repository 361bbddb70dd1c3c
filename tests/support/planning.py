"""A scripted model for the planner, and the examples."""

import json
from pathlib import Path

PLANS = Path(__file__).parents[2] / "examples" / "plans"


def example(name):
    return (PLANS / f"{name}.txt").read_text("utf-8"), json.loads((PLANS / f"{name}.json").read_text("utf-8"))


def phase_of(request):
    openings = {"Split": "steps", "Analyse": "analysis", "You extract": "constraints", "Write the": "synthesis"}
    return next((phase for start, phase in openings.items() if request.prompt.startswith(start)), "one_shot")


def planner(**replies):
    """Answers by phase. A reply may be a function of the request."""
    usual = {
        "steps": {"steps": ["Count the hours", "Share them out"]},
        "analysis": lambda request: f"Finding {request.last.rpartition('Step ')[2].partition(':')[0]}.",
        "synthesis": "All will be done by evening.",
        "one_shot": "Just do it.",
    }

    def answer(request):
        reply = (usual | replies)[phase_of(request)]
        return reply(request) if callable(reply) else reply

    return answer
