"""The N+2 calls: split, analyse each step, synthesise. Every one carries the whole mission."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cotejar.errors import ModelError, PromptTooLong
from cotejar.jsoncut.continuation import NOT_CUT, ask_json, sent_back
from cotejar.jsoncut.unwrap import locate
from cotejar.messages import tr
from cotejar.model import DEFAULT_MAX_OUTPUT_TOKENS, Message, Model, Reply, Request, Stop
from cotejar.planner.results import Finding
from cotejar.text.masking import Masker

MIN_STEPS, MAX_STEPS = 2, 15
_MOST_EMBEDDED_STEPS = 3
_CUT = tr("it was cut off at --max-output-tokens").on_page(tr("it was cut off"))
_DEMANDS = (
    "Give the order, who does each thing, and the hours. If the mission can't be done with what it has, say so and "
    "explain the deficit. Invent no reinforcements, resources or hours. Write in the mission's language."
)
_RULE = re.compile(r"^\s*-{3,}\s*$", re.MULTILINE)
# The embedded model rambles, at a few tokens a second.
_EMBEDDED_TOKENS = {"analysis": 200, "steps": 200, "synthesis": 400, "one_shot": 400}


@dataclass(frozen=True, slots=True)
class Step:
    text: str = field(repr=False)
    after: tuple[int, ...] = ()  # counted from 1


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
        gap = tr("The analysis of step {number} is incomplete: {fault}.")
        return [gap.format(number=at, fault=one.error) for at, one in sorted(self._findings.items()) if one.error]

    async def split(self, most: int) -> None:
        embedded = self._model.traits.embedded
        role, schema = _steps_prompt(most, embedded=embedded)
        request = replace(self._request("steps", role), schema=schema)
        bound = _EMBEDDED_TOKENS["steps"] if embedded else None
        for _ in range(2):
            reply = (await ask_json(self._model, request, step="steps", most_tokens=bound)).reply
            steps = _steps_in(reply.text, most) if reply.stop is Stop.END else NOT_CUT.get(reply.stop, _CUT)
            if isinstance(steps, list):
                self._steps = steps
                return
            if reply.stop in NOT_CUT:
                break
            request = sent_back(request, reply, f"That reply can't be used: {steps}. Send it again.")
        raise ModelError(tr("The model's reply gave no steps: {fault}. --fresh asks again.", fault=steps))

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
                text, error = "", tr("its prompt is too long for the model")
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

    async def answer_directly(self) -> tuple[str, str | None]:
        return await self._write("one_shot", self._request("one_shot", f"Write a plan for the mission. {_DEMANDS}"))

    async def _write(self, phase: str, request: Request) -> tuple[str, str | None]:
        text, error = _read((await self._model.ask(request, step=phase)).reply)
        return self._restore(text), error

    def _joined(self, numbers: tuple[int, ...]) -> str:
        parts = []
        for number in numbers:
            finding = self._findings[number]
            state = "incomplete" if finding.text else "missing"
            gap = f"(This analysis is {state}: {finding.error}.)" if finding.error else ""
            parts.append("\n".join(filter(None, [f"Step {number}: {finding.step}", _RULE.sub("", finding.text), gap])))
        return "\n---\n".join(parts)

    def _request(self, phase: str, role: str, *parts: str) -> Request:
        cap = self._model.max_output_tokens
        if self._model.traits.embedded and cap == DEFAULT_MAX_OUTPUT_TOKENS:
            cap = _EMBEDDED_TOKENS[phase]
        return Request((Message("system", role), Message("user", "\n\n".join([self._mission, *parts]))), cap)


def _read(reply: Reply) -> tuple[str, str | None]:
    if reply.stop in NOT_CUT or not reply.text.strip():
        return "", NOT_CUT.get(reply.stop, tr("the reply was empty"))
    return reply.text.strip(), _CUT if reply.stop is Stop.LENGTH else None


def _steps_prompt(most: int, *, embedded: bool) -> tuple[str, dict[str, Any]]:
    """The instruction, and the schema of its reply."""
    text = {"type": "string"}
    if embedded:
        # It never ends a list, so it gets a few numbered places.
        places = {str(number): text for number in range(1, min(most, _MOST_EMBEDDED_STEPS) + 1)}
        schema = _holding(steps=_holding(**places) | {"required": list(places)[:MIN_STEPS]})
        most, shape = len(places), '{"steps": {"1": "a short question", "2": "another"}}.'
    else:
        step = _holding(step=text, after={"type": "array", "items": {"type": "integer"}})
        schema = _holding(steps={"type": "array", "items": step})
        shape = (
            '{"steps": [{"step": "...", "after": []}, ...]}. '
            '"after" has the numbers, from 1, of the steps whose findings a step needs.'
        )
    task = f"Split the mission into {MIN_STEPS} to {most} short steps, each a thing to work out."
    return f"{task} Reply with JSON only: {shape}", schema


def _holding(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _steps_in(reply: str, most: int) -> list[Step] | str:
    """The steps, or what is wrong with the reply. Too many are not cut down, since the last may matter most."""
    value = locate(reply).scan.value
    listed = value.get("steps") if isinstance(value, dict) else value
    if isinstance(listed, dict) and all(map(str.isdecimal, listed)):
        listed = list(listed.values())
    if not isinstance(listed, list):
        return tr('it is not JSON like {"steps": ["...", "..."]}')
    if not MIN_STEPS <= len(listed) <= most:
        return tr("it has {n} steps, and must have from {least} to {most}", n=len(listed), least=MIN_STEPS, most=most)
    items = [item if isinstance(item, dict) else {"step": item} for item in listed]
    texts = [item.get("step") or item.get("description") or item.get("text") for item in items]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        return tr("a step has no text")
    # A text names a step only if no other step has it, and never in place of a number.
    numbers = {str(text): number for number, text in enumerate(texts, 1) if texts.count(text) == 1}
    numbers |= {str(number): number for number in range(1, len(texts) + 1)}
    steps = []
    for text, item in zip(texts, items, strict=True):
        earlier = item.get("after") or item.get("depends_on") or []
        names = [str(name) for name in (earlier if isinstance(earlier, list) else [earlier])]
        if not numbers.keys() >= set(names):
            return tr('"after" must hold the numbers of other steps, counted from 1')
        steps.append(Step(" ".join(str(text).split()), tuple(sorted({numbers[name] for name in names}))))
    try:
        TopologicalSorter({number: step.after for number, step in enumerate(steps, 1)}).prepare()
    except CycleError:
        return tr("its steps depend on each other in a circle")
    return steps
