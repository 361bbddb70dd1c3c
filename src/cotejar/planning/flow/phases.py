"""The N+2 calls: split, analyse each step, synthesise. Every one carries the whole mission."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from cotejar.core.errors import ModelError, PromptTooLong
from cotejar.core.model import DEFAULT_MAX_OUTPUT_TOKENS, Answer, Message, Model, Reply, Request, Stop
from cotejar.engine.continuation import NOT_CUT, ask_json
from cotejar.engine.refine import Checked, refine
from cotejar.planning.flow.steps import Step, steps_in, steps_prompt
from cotejar.planning.problem.saying import say
from cotejar.planning.results import Finding
from cotejar.text.folding import Folded
from cotejar.text.masking import Masker

CUT = "it was cut off at --max-output-tokens"
_DEMANDS = (
    "Give the order, who does each thing, and the hours. If the mission can't be done with what it has, say so and "
    "explain the deficit. Invent no reinforcements, resources or hours. Write in the mission's language."
)
_RULE = re.compile(r"^\s*-{3,}\s*$", re.MULTILINE)
# The embedded model rambles, at a few tokens a second.
_EMBEDDED_TOKENS = {"analysis": 200, "steps": 200, "synthesis": 400, "explanation": 200, "one_shot": 400}


class Flow:
    """`steps` and `findings` hold what there is so far, however it ends."""

    def __init__(self, model: Model, mission: str, *, mask: bool) -> None:
        self._model = model
        masker = Masker()
        self._mask: Callable[[str], str] = masker.mask if mask and not model.traits.embedded else str
        self._restore: Callable[[str], str] = masker.restore
        self._mission = f"Mission:\n{self._mask(mission)}"
        # As the model wrote them, stand-ins included.
        self._steps: list[Step] = []
        self._findings: dict[int, Finding] = {}

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(self._restore(step.text) for step in self._steps)

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = (finding for _, finding in sorted(self._findings.items()))
        return tuple(replace(each, step=self._restore(each.step), text=self._restore(each.text)) for each in found)

    @property
    def gaps(self) -> list[str]:
        found = sorted(self._findings.items())
        return [
            say(
                "The analysis of step {} is incomplete: {}.",
                "El análisis del paso {0} está incompleto.",
                number,
                one.error,
            )
            for number, one in found
            if one.error
        ]

    async def split(self, most: int) -> None:
        embedded = self._model.traits.embedded
        role, schema = steps_prompt(most, embedded=embedded)
        request = replace(self._request("steps", role), schema=schema)

        async def ask(request: Request) -> Answer:
            bound = _EMBEDDED_TOKENS["steps"] if embedded else None
            return await ask_json(self._model, request, step="steps", most_tokens=bound)

        def check(answer: Answer) -> Checked[list[Step] | str]:
            if answer.reply.stop in NOT_CUT:
                return Checked(NOT_CUT[answer.reply.stop])
            steps = CUT if answer.reply.stop is Stop.LENGTH else steps_in(answer.reply.text, most)
            return Checked(
                steps, f"That reply can't be used: {steps}. Send it again." if isinstance(steps, str) else None
            )

        steps = await refine(request, ask, check, retries=1)
        if isinstance(steps, str):
            raise ModelError(f"The model's reply gave no steps: {steps}. --fresh asks again.")
        self._steps = steps

    async def analyse(self) -> None:
        work: dict[int, asyncio.Task[None]] = {}

        async def analyse_step(number: int, step: Step) -> None:
            for earlier in step.after:
                await work[earlier]
            role = "Analyse one step of the mission, briefly, with its figures. Use only what the mission gives."
            given = [f"Findings that it builds on:\n{self._joined(step.after)}"] if step.after else []
            request = self._request("analysis", role, *given, f"Step {number}: {step.text}")
            try:
                text, error = _read((await self._model.ask(request, step=f"analysis {number}")).reply)
            except PromptTooLong:
                text, error = "", "its prompt is too long for the model"
            self._findings[number] = Finding(step.text, text, error, step.after)

        work |= {number: asyncio.create_task(analyse_step(number, step)) for number, step in enumerate(self._steps, 1)}
        # The others go on after one fails, so that every finding that can be had is kept.
        for outcome in await asyncio.gather(*work.values(), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def synthesise(self, solver_says: str) -> tuple[str, str | None]:
        """The plan, and what is wrong with it as a reply."""
        role = f"Write the final plan for the mission from the findings. Resolve their contradictions. {_DEMANDS}"
        findings = f"Findings:\n{self._joined(tuple(sorted(self._findings)))}"
        return await self._write("synthesis", self._request("synthesis", role, findings, self._mask(solver_says)))

    async def explain(self, solver_says: str) -> tuple[str, str | None]:
        language = "Spanish" if Folded(self._mission).language == "es" else "English"
        role = f"Tell the solver's answer in {language}, in three short sentences at most. Add nothing to it."
        return await self._write("synthesis", self._request("explanation", role, self._mask(solver_says)))

    async def answer_directly(self) -> tuple[str, str | None]:
        return await self._write("one_shot", self._request("one_shot", f"Write a plan for the mission. {_DEMANDS}"))

    async def _write(self, phase: str, request: Request) -> tuple[str, str | None]:
        text, error = _read((await self._model.ask(request, step=phase)).reply)
        return self._restore(text), error

    def _joined(self, numbers: tuple[int, ...]) -> str:
        parts = []
        for number in numbers:
            finding = self._findings[number]
            gap = f"(This analysis is {'incomplete' if finding.text else 'missing'}: {finding.error}.)" * bool(
                finding.error
            )
            parts.append("\n".join(filter(None, [f"Step {number}: {finding.step}", _RULE.sub("", finding.text), gap])))
        return "\n---\n".join(parts)

    def _request(self, phase: str, role: str, *parts: str) -> Request:
        cap = self._model.max_output_tokens
        if self._model.traits.embedded and cap == DEFAULT_MAX_OUTPUT_TOKENS:
            cap = _EMBEDDED_TOKENS[phase]
        return Request((Message("system", role), Message("user", "\n\n".join([self._mission, *parts]))), cap)


def _read(reply: Reply) -> tuple[str, str | None]:
    if reply.stop in NOT_CUT or not reply.text.strip():
        return "", NOT_CUT.get(reply.stop, "the reply was empty")
    return reply.text.strip(), CUT if reply.stop is Stop.LENGTH else None
