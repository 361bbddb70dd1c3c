"""`cotejar.plan`: a mission becomes a plan, with a solver's verdict on it."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Unpack, cast

from cotejar.errors import BudgetExceeded, InputError, ModelError
from cotejar.messages import tr, worded
from cotejar.model import Answer, Model, Request, Usage
from cotejar.models.wrappers.base import Wrapper
from cotejar.options import PlannerOptions, RunOptions, run_options_in
from cotejar.planner.constraints import load_constraints, read_problem
from cotejar.planner.flow import MAX_STEPS, MIN_STEPS, Flow
from cotejar.planner.prose import disagreements
from cotejar.planner.reading.verdict import verify_mission
from cotejar.planner.report import PlanResult
from cotejar.planner.results import Effort, OneShot, Phase, TraceEntry
from cotejar.planner.verification import Verification, unsolved, verify
from cotejar.readers.model import STEP
from cotejar.run import Run, open_run
from cotejar.text.folding import Folded
from cotejar.util.extras import check_extra
from cotejar.util.loops import run_sync

MAX_MISSION_CHARACTERS = 40_000
# It writes a few tokens a second.
_MOST_FOR_EMBEDDED = 4_000
_TOO_LONG = tr("The embedded model reads missions of up to {most:,} characters. Give constraints, or another model.")
# The solver's part. The prose stays out, as it may hold the personal data that the replies have masked.
_REPORTED = ("verdict", "schedule", "deficits", "conflicts", "changes", "constraints_source")
_STOPPED = Verification(reason=tr("The run stopped before the check."))


class PlanOptions(PlannerOptions, RunOptions, total=False):
    """The options of a plan beside those of any run; docs/planner.md has their defaults."""

    on_call: Callable[[TraceEntry], None] | None


def plan(mission: str, **options: Unpack[PlanOptions]) -> PlanResult:
    """Split a mission into steps, analyse each, and synthesise a plan. The verdict and schedule are a solver's."""
    return run_sync(aplan(mission, **options))


async def aplan(mission: str, **options: Unpack[PlanOptions]) -> PlanResult:
    """`plan` for async code."""
    planning = _Planning(checked_mission(mission, options), options, _Trace(options.get("on_call")))
    given = None if (source := options.get("constraints")) is None else load_constraints(source)
    problem = None if given is None else read_problem(given)
    error = None
    async with open_run("plan", run_options_in(options, PlanOptions)) as run:
        try:
            # First, so that the verdict stands whatever becomes of the model.
            if problem and given:
                async with run.until_deadline():
                    planning.verification = await verify(problem, unsolved(problem, given, "given"), planning.seconds)
            await run.model.on_reachable(lambda model: planning.work(run, _Traced(model, planning.trace)))
        except (ModelError, BudgetExceeded) as stop:
            error = str(stop)
        run.note_outcome("mission", "pending" if error else planning.verification.verdict)
        result = planning.result(run, error)
        run.keep_report({name: value for name, value in result.to_json().items() if name in _REPORTED})
        return result


def checked_mission(mission: object, options: PlanOptions) -> str:
    if not isinstance(mission, str) or not mission.strip():
        raise InputError(tr("The mission is empty."))
    if len(mission) > MAX_MISSION_CHARACTERS:
        message = tr("The mission is over {most:,} characters, and every call carries all of it.")
        raise InputError(message.format(most=MAX_MISSION_CHARACTERS))
    steps, seconds = options.get("max_steps", MAX_STEPS), options.get("solver_timeout", 30)
    if type(steps) is not int or not MIN_STEPS <= steps <= MAX_STEPS:
        raise InputError(
            tr("--max-steps must be a whole number from {least} to {most}.", least=MIN_STEPS, most=MAX_STEPS)
        )
    if type(seconds) not in (int, float) or not 0 < seconds <= 86_400:
        raise InputError(tr("--solver-timeout must be a number of seconds above 0, and a day at most."))
    if not options.get("check", True) and options.get("constraints") is not None:
        raise InputError(tr("Pass --constraints or --no-check, not both."))
    if options.get("check", True):
        check_extra("plan", tr("The solver, which --no-check leaves out,"), "ortools")
    return mission.strip().replace("\r\n", "\n")


@dataclass(slots=True)
class _Planning:
    """What stands however the run ends."""

    mission: str
    options: PlanOptions
    trace: "_Trace"
    verification: Verification = _STOPPED
    flow: Flow | None = None
    final_plan: str | None = None
    direct_answer: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.options.get("solver_timeout", 30)

    async def work(self, run: Run, model: Model) -> None:
        mask = self.options.get("mask", True)
        self.flow = flow = Flow(model, self.mission, mask=mask)
        is_to_read = self.verification.constraints_source != "given"
        if not self.options.get("check", True):
            self.verification = Verification(reason=tr("The check was turned off."))
        elif is_to_read and model.traits.embedded and len(self.mission) > _MOST_FOR_EMBEDDED:
            self.verification = Verification(reason=_TOO_LONG.format(most=_MOST_FOR_EMBEDDED))
        elif is_to_read:
            async with run.until_deadline():
                self.verification = await verify_mission(model, self.mission, mask=mask, seconds=self.seconds)
        text, fault = await self._prose(flow, model)
        if not text:
            raise ModelError(tr("There is no final plan: {fault}. --fresh asks again.", fault=fault))
        self.final_plan = text
        self.warnings = [tr("The final plan is incomplete: {fault}.", fault=fault)] if fault else []
        if self.options.get("compare"):
            self.direct_answer, fault = await flow.answer_directly()
            if fault:
                self.warnings.append(tr("The direct answer is incomplete: {fault}.", fault=fault))

    async def _prose(self, flow: Flow, model: Model) -> tuple[str, str | None]:
        solved = self.verification
        is_read = solved.constraints_source == "extracted" and solved.verdict != "unchecked"
        # The embedded model's analyses take minutes, and its retelling of the solver's answer can contradict it.
        if model.traits.embedded and is_read and not self.options.get("compare"):
            return worded(solved.in_short(), "es" if Folded(self.mission).language == "es" else "en"), None
        await flow.split(self.options.get("max_steps", MAX_STEPS))
        await flow.analyse()
        return await flow.synthesise(solved.for_the_synthesis())

    def result(self, run: Run, error: str | None) -> PlanResult:
        verification, answer, direct = self.verification, self.trace.last_answer, self.direct_answer
        steps, findings, gaps = (flow.steps, flow.findings, flow.gaps) if (flow := self.flow) else ((), (), [])
        shown = {one.name: getattr(verification, one.name) for one in fields(verification) if one.name != "resources"}
        shown["warnings"] += (*gaps, *self.warnings)
        one_shot = None
        if direct is not None:
            effort = asdict(self.trace.effort("one_shot"))
            one_shot = OneShot(**effort, text=direct, disagreements=disagreements(direct, verification))
        return PlanResult(
            **shown,
            final_plan=self.final_plan,
            disagreements=disagreements(self.final_plan, verification) if self.final_plan and steps else (),
            steps=steps,
            findings=findings,
            one_shot=one_shot,
            flow=self.trace.effort("steps", "analysis", "synthesis"),
            extraction=self.trace.effort("constraints"),
            trace=tuple(self.trace.entries),
            error=error,
            model=answer.model if answer else run.model.name,
            fallback=bool(answer and answer.fallback),
            recorded=bool(answer and answer.recorded),
            usage=run.usage,
            seconds=run.seconds,
        )


class _Trace:
    """One record of every reply that a plan used, whatever its phase."""

    def __init__(self, on_call: Callable[[TraceEntry], None] | None) -> None:
        self.entries: list[TraceEntry] = []
        self.last_answer: Answer | None = None
        self._on_call = on_call
        self._times: list[tuple[float, float]] = []

    def add(self, step: str, answer: Answer, seconds: float) -> None:
        name, _, number = step.removesuffix(".continue").partition(" ")
        phase = cast(Phase, "constraints" if name == STEP else name)
        usage, now = answer.reply.usage, time.monotonic()
        paid = (usage.input_tokens, usage.output_tokens, usage.cost)
        self.entries.append(
            TraceEntry(
                phase, int(number) if number else None, answer.model, answer.from_ledger, *paid, round(seconds, 3)
            )
        )
        self._times.append((now - seconds, now))
        self.last_answer = answer
        if self._on_call:
            self._on_call(self.entries[-1])

    def effort(self, *phases: Phase) -> Effort:
        """Calls that ran side by side count their time once."""
        usage, seconds, reached = Usage(), 0.0, 0.0
        for (began, ended), entry in sorted(zip(self._times, self.entries, strict=True), key=lambda pair: pair[0]):
            if entry.phase in phases:
                usage += Usage(1, entry.input_tokens, entry.output_tokens, entry.cost)
                seconds, reached = seconds + max(0.0, ended - max(began, reached)), max(reached, ended)
        return Effort(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost, round(seconds, 3))


class _Traced(Wrapper):
    def __init__(self, wrapped: Model, trace: _Trace) -> None:
        super().__init__(wrapped)
        self._trace = trace

    async def ask(self, request: Request, *, step: str) -> Answer:
        began = time.monotonic()
        answer = await self.wrapped.ask(request, step=step)
        self._trace.add(step, answer, time.monotonic() - began)
        return answer
