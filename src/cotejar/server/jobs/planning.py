"""A planning job."""

from textwrap import shorten

from cotejar.options import RunOptions
from cotejar.planner.api import PlanOptions, aplan, checked_mission
from cotejar.planner.constraints import read_problem
from cotejar.server.jobs.store import JobStore
from cotejar.server.requests import PlanRequest


def receive(store: JobStore, id: str, request: PlanRequest) -> None:
    mission = checked_mission(request.mission, _own_options(request))
    if request.constraints is not None:
        read_problem(request.constraints)
    store.receive(id, "plan", shorten(mission, 80, placeholder="…"), request.model_dump(by_alias=True))


async def work(store: JobStore, id: str, request: PlanRequest, options: RunOptions) -> str | None:
    result = await aplan(request.mission, **PlanOptions(**_own_options(request), **options))
    store.set_result(id, result.to_json() | {"markdown": result.to_markdown(), "mission": request.mission})
    return result.error


def _own_options(request: PlanRequest) -> PlanOptions:
    return PlanOptions(
        constraints=request.constraints,
        check=request.check,
        compare=request.compare,
        max_steps=request.max_steps,
        mask=request.mask,
    )
