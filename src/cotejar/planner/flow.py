"""The prose: N+2 calls that split, analyse each step and synthesise, and where it departs from the solver."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from cotejar.errors import ModelError, PromptTooLong
from cotejar.jsoncut.continuation import NOT_CUT, ask_json, object_schema, sent_back
from cotejar.jsoncut.unwrap import locate
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.model import DEFAULT_MAX_OUTPUT_TOKENS, JsonSchema, Message, Model, Reply, Request, Stop
from cotejar.planner.constraints import read_problem, same_name
from cotejar.planner.report import Finding
from cotejar.planner.verification import Verification
from cotejar.text.folding import fold
from cotejar.text.grammar import sentences_and_lines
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


class Flow:
    """Every call carries the whole mission. `steps` has what there is so far, however it ends."""

    def __init__(self, model: Model, mission: str, *, mask: bool) -> None:
        self._model, self._masker = model, Masker()
        self._mask: Callable[[str], str] = self._masker.mask if mask and not model.traits.embedded else str
        self._mission = f"Mission:\n{self._mask(mission)}"
        # As the model wrote them, stand-ins included. A step is a finding with no text, until it is analysed.
        self._steps: dict[int, Finding] = {}

    @property
    def steps(self) -> tuple[Finding, ...]:
        restore = self._masker.restore
        return tuple(replace(one, step=restore(one.step), text=restore(one.text)) for one in self._steps.values())

    async def split(self, most: int) -> None:
        embedded = self._model.traits.embedded
        role, schema = _steps_prompt(most, embedded=embedded)
        request = replace(self._request("steps", role), schema=schema)
        bound = _EMBEDDED_TOKENS["steps"] if embedded else None
        for _ in range(2):
            reply = (await ask_json(self._model, request, step="steps", most_tokens=bound)).reply
            steps = _steps_in(reply.text, most) if reply.stop is Stop.END else NOT_CUT.get(reply.stop, _CUT)
            if isinstance(steps, list):
                self._steps = dict(enumerate(steps, 1))
                return
            if reply.stop in NOT_CUT:
                break
            request = sent_back(request, reply, f"That reply can't be used: {steps}. Send it again.")
        raise ModelError(tr("The model's reply gave no steps: {fault}. --fresh asks again.", fault=steps))

    async def analyse(self) -> None:
        work: dict[int, asyncio.Task[None]] = {}

        async def analyse_step(number: int, step: Finding) -> None:
            for earlier in step.after:
                await work[earlier]
            role = "Analyse one step of the mission, briefly, with its figures. Use only what the mission gives."
            given = [f"Findings that it builds on:\n{self._joined(step.after)}"] if step.after else []
            request = self._request("analysis", role, *given, f"Step {number}: {step.step}")
            try:
                text, error = _read((await self._model.ask(request, step=f"analysis {number}")).reply)
            except PromptTooLong:
                text, error = "", tr("its prompt is too long for the model")
            self._steps[number] = replace(step, text=text, error=error)

        work |= {number: asyncio.create_task(analyse_step(number, step)) for number, step in self._steps.items()}
        # The others go on after one fails, so that every finding that can be had is kept.
        for outcome in await asyncio.gather(*work.values(), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def synthesise(self, solver_says: str) -> tuple[str, str | None]:
        """The plan, and what is wrong with it as a reply."""
        role = f"Write the final plan for the mission from the findings. Resolve their contradictions. {_DEMANDS}"
        findings = f"Findings:\n{self._joined(tuple(self._steps))}"
        return await self._write("synthesis", role, findings, self._mask(solver_says))

    async def answer_directly(self) -> tuple[str, str | None]:
        return await self._write("one_shot", f"Write a plan for the mission. {_DEMANDS}")

    async def _write(self, phase: str, *prompt: str) -> tuple[str, str | None]:
        text, error = _read((await self._model.ask(self._request(phase, *prompt), step=phase)).reply)
        return self._masker.restore(text), error

    def _joined(self, numbers: tuple[int, ...]) -> str:
        parts = []
        for number in numbers:
            finding = self._steps[number]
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


def _steps_prompt(most: int, *, embedded: bool) -> tuple[str, JsonSchema]:
    """The instruction, and the schema of its reply."""
    text = {"type": "string"}
    if embedded:
        # It never ends a list, so it gets a few numbered places.
        places = {str(number): text for number in range(1, min(most, _MOST_EMBEDDED_STEPS) + 1)}
        schema = object_schema(steps=object_schema(**places) | {"required": list(places)[:MIN_STEPS]})
        most, shape = len(places), '{"steps": {"1": "a short question", "2": "another"}}.'
    else:
        step = object_schema(step=text, after={"type": "array", "items": {"type": "integer"}})
        schema = object_schema(steps={"type": "array", "items": step})
        shape = (
            '{"steps": [{"step": "...", "after": []}, ...]}. '
            '"after" has the numbers, from 1, of the steps whose findings a step needs.'
        )
    task = f"Split the mission into {MIN_STEPS} to {most} short steps, each a thing to work out."
    return f"{task} Reply with JSON only: {shape}", schema


def _steps_in(reply: str, most: int) -> list[Finding] | str:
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
        steps.append(Finding(" ".join(str(text).split()), "", after=tuple(sorted({numbers[name] for name in names}))))
    try:
        TopologicalSorter({number: step.after for number, step in enumerate(steps, 1)}).prepare()
    except CycleError:
        return tr("its steps depend on each other in a circle")
    return steps


def disagreements(text: str, verification: Verification) -> tuple[str, ...]:
    """It goes by words, so it can miss some."""
    if verification.verdict == "feasible":
        denial = tr("It says that the mission can't be done; the solver found a schedule.")
        return (denial,) * says_it_cannot_be_done(text) + _other_crews(text, verification)
    if verification.verdict == "infeasible":
        impossible = _phrases("impossible")
        if any(_phrases("possible").search(impossible.sub("", sentence)) for sentence in _assertions(text)):
            return (tr("It says that the mission can be done; the solver proved that it can't."),)
        if not any(phrases.search(same_name(text)) for phrases in (impossible, _phrases("shortage"))):
            return (tr("It doesn't say that the mission can't be done, which the solver proved."),)
    return ()


def says_it_cannot_be_done(text: str) -> bool:
    return any(map(_phrases("impossible").search, _assertions(text)))


def _phrases(entry: str) -> re.Pattern[str]:
    return lexicon().regex(rf"\b<planner.{entry}>\b")


def _assertions(text: str) -> list[str]:
    """The sentences that hang on no condition."""
    sentences = map(same_name, re.split(r"[.!?]\s|\n", text))
    return [sentence for sentence in sentences if not _phrases("condition").search(sentence)]


def _other_crews(text: str, verification: Verification) -> tuple[str, ...]:
    crews, resources = defaultdict[str, set[str]](set), read_problem(verification.constraints or {}).skills
    for row in verification.schedule:
        crews[row.task].add(row.resource or "")
    found, known = {}, sorted(map(same_name, [*crews, *resources]), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, known))})(?!\w)")
    for sentence in sentences_and_lines(plain := fold(text)):
        names = pattern.findall(" ".join(plain[sentence.start : sentence.stop].split()))
        who = [resource for resource in resources if same_name(resource) in names]
        for task, crew in crews.items():
            if who and same_name(task) in names and crew.isdisjoint(who):
                found[task] = tr("It puts {name} with {task}; the schedule doesn't.", name=who[0], task=task)
    return tuple(found.values())
