"""What the embedded model is asked about a meeting: each question is a form of one field, with its examples."""

from dataclasses import dataclass
from functools import cached_property

from cotejar.core.model import Model
from cotejar.core.texts import Text
from cotejar.engine.run import Run
from cotejar.records.readers.asking import ask_model
from cotejar.records.task import Task, make_task


@dataclass(frozen=True)
class Question:
    field: str
    meaning: str
    examples: dict[str, str | None]
    is_a_choice: bool = True

    @cached_property
    def task(self) -> Task:
        choices = {"enum": list(dict.fromkeys(filter(None, self.examples.values())))} if self.is_a_choice else {}
        field = {"type": "string", "description": self.meaning, **choices}
        schema = {"type": "object", "properties": {self.field: field}, "required": [self.field]}
        examples = [(text, answer and {self.field: answer}) for text, answer in self.examples.items()]
        return make_task(schema, examples, min_confidence=0)


async def answer(run: Run, model: Model, question: Question, text: str) -> tuple[str | None, float]:
    """With how sure the model is of it."""
    records = (await ask_model(run, question.task, Text("mission", text), model)).records
    return (records[0].data[question.field], records[0].confidence or 0.0) if records else (None, 0.0)


WHO_MEETS = Question(
    "people",
    "The names of all who meet.",
    {
        "Find an hour for a call of Marta, Li and Paul on Thursday.": "Marta, Li and Paul",
        "Hola. Irene y Omar tienen que verse el viernes. Son 20 minutos.": "Irene y Omar",
        "Painting the gate takes 2 hours.": None,
        "Bea, Hugo, Sam, Noor and Kit want a 15-minute review.": "Bea, Hugo, Sam, Noor and Kit",
    },
    is_a_choice=False,
)
BUSY_OR_FREE = Question(
    "person",
    "Whether the person is busy or free at those times.",
    {
        "Marta is away on Thursday from 8:30 to 9:45.": "busy",
        "Noor can join from 11:00 to 13:00.": "free",
        "Omar tiene clase de 10 a 12.": "busy",
        "Thanks.": None,
        "Irene solo está en la oficina de 9:00 a 14:00.": "free",
        "Hugo prefers not to meet after 14:00.": "busy",
        "Li has a gap from 3 to 4 pm.": "free",
        "Bea no puede el viernes.": "busy",
    },
)
KIND_OF_SENTENCE = Question(
    "kind",
    "request: asks for a meeting or says when. obstacle: something stands in its way. remark: anything else.",
    {
        "It has to be on Friday, between 8:00 and 15:00.": "request",
        "Li has nothing on all day.": "remark",
        "Paul is in hospital.": "obstacle",
        "These are their diaries:": "remark",
        "Gracias.": None,
        "La sala está en obras de 10 a 12.": "obstacle",
        "Pick the first slot that suits them all.": "request",
        "Irene tiene la agenda vacía.": "remark",
    },
)
