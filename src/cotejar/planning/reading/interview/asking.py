"""A small question as a record of one or two fields, which the embedded model fills in on a form."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cotejar.core.model import Model
from cotejar.core.texts import Text
from cotejar.records.checks.stated import stated
from cotejar.records.readers.form.reader import FormReader
from cotejar.records.readers.model import STEP
from cotejar.records.task import Task, make_task
from cotejar.text.source import Source

# Without a text that has no record, a form opens with a longer primer.
_NO_RECORD = ("Thanks!", None)


@dataclass(frozen=True, eq=False)
class Question:
    """It is asked of a `focus` in a text. An example is those two, then its kind and its words, as far as asked."""

    about: str
    examples: list[tuple[str | None, ...]]
    kinds: Mapping[str, str] = field(default_factory=dict)
    words: str | None = None  # the name of a field that is copied from the text

    @cached_property
    def task(self) -> Task:
        meanings = " ".join(f"{kind}: {meaning}." for kind, meaning in self.kinds.items())
        fields: dict[str, Any] = {"kind": {"enum": [*self.kinds], "description": meanings}} if self.kinds else {}
        fields |= {self.words: {"type": ["string", "null"]}} if self.words else {}
        schema = {"type": "object", "description": self.about, "properties": fields, "required": [*fields]}
        examples = [
            (worded(str(text), focus), dict(zip(fields, values, strict=True))) for text, focus, *values in self.examples
        ]
        return make_task(schema, [_NO_RECORD, *examples])


@dataclass(frozen=True, slots=True)
class Answer:
    kind: str | None = None
    sureness: float = 0.0  # of the kind
    words: str | None = None


Ask = Callable[[Question, str, str | None], Awaitable[Answer]]


def worded(text: str, focus: str | None) -> str:
    return f"{text} [{focus}]" if focus else text


async def answer(model: Model, question: Question, text: str, focus: str | None) -> Answer:
    asked = Text("mission", worded(text, focus))
    reader = FormReader(task := question.task, model)
    request = reader.request(task, asked)
    assert request.form
    # The other clauses get questions of their own, so the model need not search them for a second record.
    reply = (await model.ask(replace(request, form=replace(request.form, clauses=())), step=STEP)).reply
    for draft in reader.drafted(reader.blank(task, Source.of(asked)), reply).drafts:
        if not draft.problems and not any(stated(task, draft)):
            return Answer(
                draft.data.get("kind"), draft.confidences.get(("kind",), 0), draft.data.get(question.words or "")
            )
    return Answer()
