"""`cotejar.plan`: a mission becomes a plan, with a solver's verdict on it."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Unpack

from cotejar.errors import BudgetExceeded, InputError, ModelError
from cotejar.messages import tr, worded
from cotejar.model import Answer, Model, Request, Usage
from cotejar.models.wrappers.base import Wrapper
from cotejar.options import PlannerOptions, RunOptions, run_options_in
from cotejar.planner.constraints import load_constraints, read_problem
from cotejar.planner.flow import MAX_STEPS, MIN_STEPS, Flow, disagreements
from cotejar.planner.reading.verdict import verify_mission
from cotejar.planner.report import Effort, OneShot, PlanResult, TraceEntry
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


class PlanOptions(PlannerOptions, RunOptions, total=False):
    """The options of a plan beside those of any run; docs/planner.md has their defaults."""

    on_call: Callable[[TraceEntry], None] | None


def plan(mission: str, **options: Unpack[PlanOptions]) -> PlanResult:
    """Split a mission into steps, analyse each, and synthesise a plan. The verdict and schedule are a solver's."""
    return run_sync(aplan(mission, **options))


async def aplan(mission: str, **options: Unpack[PlanOptions]) -> PlanResult:
    """`plan` for async code."""
    planning = _Planning(checked_mission(mission, options), options)
    given = None if (source := options.get("constraints")) is None else load_constraints(source)
    problem = None if given is None else read_problem(given)
    error = None
    async with open_run("plan", run_options_in(options, PlanOptions)) as run:
        try:
            # First, so that the verdict stands whatever becomes of the model.
            if problem and given:
                async with run.deadline.kept():
                    planning.verification = await verify(problem, unsolved(problem, given, "given"), planning.seconds)
            await run.model.on_reachable(lambda model: planning.work(run, _Traced(model, planning.note)))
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
        message = tr("--max-steps must be a whole number from {least} to {most}.", least=MIN_STEPS, most=MAX_STEPS)
        raise InputError(message)
    if type(seconds) not in (int, float) or not 0 < seconds <= 86_400:
        raise InputError(tr("--solver-timeout must be a number of seconds above 0, and a day at most."))
    if not options.get("check", True) and options.get("constraints") is not None:
        raise InputError(tr("Pass --constraints or --no-check, not both."))
    if options.get("check", True):
        check_extra("plan", tr("The solver, which --no-check leaves out,"), "ortools")
    return mission.strip().replace("\r\n", "\n")


class _Planning:
    """What stands however the run ends."""

    def __init__(self, mission: str, options: PlanOptions) -> None:
        self.verification = Verification(reason=tr("The run stopped before the check."))
        self.seconds = options.get("solver_timeout", 30)
        self._mission, self._options = mission, options
        self._flow: Flow | None = None
        self._final_plan: str | None = None
        self._direct_answer: str | None = None
        self._warnings: list[str] = []
        self._trace: list[tuple[float, TraceEntry, Answer]] = []  # each with the time at which it ended

    async def work(self, run: Run, model: Model) -> None:
        mask, compare = self._options.get("mask", True), self._options.get("compare")
        self._flow = flow = Flow(model, self._mission, mask=mask)
        is_to_read = self.verification.constraints_source != "given"
        if not self._options.get("check", True):
            self.verification = Verification(reason=tr("The check was turned off."))
        elif is_to_read and model.traits.embedded and len(self._mission) > _MOST_FOR_EMBEDDED:
            self.verification = Verification(reason=_TOO_LONG.format(most=_MOST_FOR_EMBEDDED))
        elif is_to_read:
            async with run.deadline.kept():
                self.verification = await verify_mission(model, self._mission, mask=mask, seconds=self.seconds)
        # The embedded model's analyses take minutes, and its retelling of the solver's answer can contradict it.
        if model.traits.embedded and is_to_read and self.verification.verdict != "unchecked" and not compare:
            language = Folded(self._mission).language
            self._final_plan = worded(self.verification.in_short(), "es" if language == "es" else "en")
            return
        await flow.split(self._options.get("max_steps", MAX_STEPS))
        await flow.analyse()
        text, fault = await flow.synthesise(self.verification.for_the_synthesis())
        if not text:
            raise ModelError(tr("There is no final plan: {fault}. --fresh asks again.", fault=fault))
        self._final_plan = text
        self._warnings = [tr("The final plan is incomplete: {fault}.", fault=fault)] if fault else []
        if compare:
            self._direct_answer, fault = await flow.answer_directly()
            if fault:
                self._warnings.append(tr("The direct answer is incomplete: {fault}.", fault=fault))

    def note(self, step: str, answer: Answer, seconds: float) -> None:
        name, _, number = step.removesuffix(".continue").partition(" ")
        phase: Any = "constraints" if name == STEP else name
        usage, place = answer.reply.usage, int(number) if number else None
        paid = usage.input_tokens, usage.output_tokens, usage.cost
        entry = TraceEntry(phase, place, answer.model, answer.from_ledger, *paid, round(seconds, 3))
        self._trace.append((time.monotonic(), entry, answer))
        if on_call := self._options.get("on_call"):
            on_call(entry)

    def _effort(self, *phases: str) -> Effort:
        """Calls that ran side by side count their time once."""
        usage, seconds, reached = Usage(), 0.0, 0.0
        for ended, entry, _ in sorted(self._trace, key=lambda one: one[0] - one[1].seconds):
            if entry.phase in phases:
                usage += Usage(1, entry.input_tokens, entry.output_tokens, entry.cost)
                seconds, reached = seconds + max(0.0, min(entry.seconds, ended - reached)), max(reached, ended)
        return Effort(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost, round(seconds, 3))

    def result(self, run: Run, error: str | None) -> PlanResult:
        solved, steps, one_shot = self.verification, self._flow.steps if self._flow else (), None
        shown = dict(vars(solved))
        gap = tr("The analysis of step {number} is incomplete: {fault}.")
        shown["warnings"] += tuple(gap.format(number=n, fault=one.error) for n, one in enumerate(steps, 1) if one.error)
        shown["warnings"] += tuple(self._warnings)
        if (text := self._direct_answer) is not None:
            one_shot = OneShot(**asdict(self._effort("one_shot")), text=text, disagreements=disagreements(text, solved))
        return PlanResult(
            **shown,
            final_plan=self._final_plan,
            disagreements=disagreements(self._final_plan, solved) if self._final_plan and steps else (),
            steps=tuple(one.step for one in steps),
            findings=tuple(one for one in steps if one.text or one.error),
            one_shot=one_shot,
            flow=self._effort("steps", "analysis", "synthesis"),
            extraction=self._effort("constraints"),
            trace=tuple(entry for _, entry, _ in self._trace),
            error=error,
            model=run.model.name,
        ).accounted(run, [answer for *_, answer in self._trace])


class _Traced(Wrapper):
    def __init__(self, wrapped: Model, note: Callable[[str, Answer, float], None]) -> None:
        super().__init__(wrapped)
        self._note = note

    async def ask(self, request: Request, *, step: str) -> Answer:
        began = time.monotonic()
        answer = await self.wrapped.ask(request, step=step)
        self._note(step, answer, time.monotonic() - began)
        return answer
