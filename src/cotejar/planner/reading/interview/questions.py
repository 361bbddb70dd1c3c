"""What the embedded model is asked about a mission."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cotejar.checks.stated import stated
from cotejar.model import Model
from cotejar.readers.form.reader import FormReader
from cotejar.readers.model import STEP
from cotejar.task import Task, make_task
from cotejar.text.message import Text
from cotejar.text.source import Source

# A small question as a record of one or two fields, which the embedded model fills in on a form.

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


# What the embedded model is asked about a mission.

NAME = Question(
    "What the words in brackets are.",
    kinds={"person": "the name of a person or a hero", "other": "any other word"},
    examples=[
        ("Marta has 5 hours.", "Marta", "person"),
        ("Weeding takes 2 hours.", "Weeding", "other"),
        ("El paquete va a Toledo.", "Toledo", "other"),
        ("Find an hour for Li and Paul.", "Li", "person"),
        ("Solo Irene sabe soldar.", "Solo", "other"),
        ("Iron Fox can fly.", "Iron Fox", "person"),
        ("Barrer lleva 1 hora.", "Barrer", "other"),
        ("Call Acme about the gate.", "Acme", "other"),
        ("Noor llega a las 9.", "Noor", "person"),
    ],
)
LENGTH = Question(
    "What the length of time in brackets is, and what or whom it is said of.",
    kinds={
        "job": "how long a job or a meeting takes",
        "hours": "how long someone can work",
        "wait": "something goes on by itself, with nobody working",
        "deadline": "all the work must end within it",
        "other": "it has no bearing on the work",
    },
    words="of",
    examples=[
        ("Fixing the fence takes 3 hours and the gate takes 2 hours.", "2 hours", "job", "the gate"),
        ("Omar does welding and has 5 hours.", "5 hours", "hours", "Omar"),
        ("Regar las plantas lleva 20 minutos y pide un jardinero.", "20 minutos", "job", "Regar las plantas"),
        ("Find half an hour for a call of Marta and Li.", "half an hour", "job", "a call"),
        ("The glue has to dry for 4 hours.", "4 hours", "wait", "dry"),
        ("A Irene le quedan 6 horas y Noor dispone de 2 horas.", "6 horas", "hours", "Irene"),
        ("Jobs: mopping (15 minutes), windows (1 hour), bins (10 minutes).", "1 hour", "job", "windows"),
        ("Todo tiene que estar acabado en 8 horas.", "8 horas", "deadline", None),
        ("Then Paul signs the forms, which takes 25 minutes.", "25 minutes", "job", "signs the forms"),
        ("Iron Fox can fly, and his battery lasts 7 hours.", "7 hours", "hours", "Iron Fox"),
        ("The client rang 2 hours ago.", "2 hours", "other", None),
        ("Hay que lijar la puerta, que son 50 minutos.", "50 minutos", "job", "lijar la puerta"),
        ("Book an hour for Bea and Sam.", "an hour", "job", None),
    ],
)
OWN_TIME = Question(
    "Whether the person can do our work at the time in brackets.",
    kinds={"free": "they are at hand, on duty or free", "busy": "they are away, or doing something else"},
    examples=[
        ("Marta is away on Thursday from 8:30 to 9:45.", "from 8:30 to 9:45", "busy"),
        ("Noor can join from 11:00 to 13:00.", "from 11:00 to 13:00", "free"),
        ("Omar tiene clase de 10 a 12.", "de 10 a 12", "busy"),
        ("Irene trabaja de 9:00 a 14:00.", "de 9:00 a 14:00", "free"),
        ("Hugo prefers not to meet after 14:00.", "after 14:00", "busy"),
        ("Li is on site until 4 pm.", "until 4 pm", "free"),
        ("Bea no puede el viernes.", "viernes", "busy"),
        ("Sam y Kit están en el taller desde las 7.", "desde las 7", "free"),
        ("Paul is at the dentist 15:00-16:00.", "15:00-16:00", "busy"),
    ],
)
OTHER_TIME = Question(
    "What the time in brackets is, and what it is said of.",
    kinds={
        "shift": "a job that someone must do for all of that time",
        "window": "the work must be done within it",
        "blocked": "no work can be done in it",
        "person": "when someone is free or busy",
    },
    words="of",
    examples=[
        ("The gate has to be manned from 7:00 to 10:00.", "from 7:00 to 10:00", "shift", "The gate"),
        ("El taller abre de 8:00 a 15:00.", "de 8:00 a 15:00", "window", "El taller"),
        ("She also has a class from 10 to 11.", "from 10 to 11", "person", "She"),
        ("It all has to be finished by 17:00.", "by 17:00", "window", None),
        ("El primer turno va de 7 a 11 y el segundo de 11 a 15.", "de 11 a 15", "shift", "el segundo"),
        ("The power is cut from 12:00 to 13:00.", "from 12:00 to 13:00", "blocked", "The power"),
        ("It should be on Friday, between 8:00 and 15:00.", "between 8:00 and 15:00", "window", None),
        ("Hay que atender la taquilla de 16:00 a 19:00.", "de 16:00 a 19:00", "shift", "la taquilla"),
        ("We have the hall from 9 to 12.", "from 9 to 12", "window", "the hall"),
        ("The yoga class is from 18:00 to 19:00 and needs a teacher.", "from 18:00 to 19:00", "shift", "yoga class"),
    ],
)
MOMENT = Question(
    "What the time in brackets means for the work.",
    kinds={"start": "work can go on from then", "end": "work must be over by then", "other": "neither"},
    examples=[
        ("Marta arrives at 10:00.", "10:00", "start"),
        ("Omar sale a las 14:00.", "14:00", "end"),
        ("The guests come at 20:00.", "20:00", "end"),
        ("Li has the dentist at 11.", "11", "other"),
        ("Irene entra a las 8 y se marcha a las 15.", "8", "start"),
        ("La tienda cierra a las 18:30.", "18:30", "end"),
        ("We begin at 7 am.", "7 am", "start"),
        ("El aviso llegó ayer a las 9:15.", "9:15", "other"),
        ("Paul clocks off at 5 pm.", "5 pm", "end"),
    ],
)
NEED = Question(
    "Who or what a job needs: a trade, a skill, a tool or a number of people.",
    words="needs",
    examples=[
        ("The fence takes 3 hours and needs a welder.", None, "welder"),
        ("Regar lleva 20 minutos y va después de podar.", None, None),
        ("Para las dos hace falta permiso de grúa.", None, "permiso de grúa"),
        ("It can only be opened with magic.", None, "magic"),
        ("Here are the jobs for today.", None, None),
        ("La puerta son 2 horas de carpintería", None, "carpintería"),
        ("Lifting the safe is a job for three people.", None, "three people"),
        ("The show needs a juggler and a clown.", None, "a juggler and a clown"),
        ("Hay que barrer el patio cuanto antes.", None, None),
    ],
)
KIND_OF_NEED = Question(
    "What is needed.",
    kinds={"trade": "a kind of worker, a skill or a licence", "thing": "a tool, a vehicle or a room"},
    examples=[
        ("welder", None, "trade"),
        ("the ladder", None, "thing"),
        ("permiso de grúa", None, "trade"),
        ("la sala grande", None, "thing"),
        ("French", None, "trade"),
        ("tractor", None, "thing"),
    ],
)
SKILL = Question(
    "Whether the text gives the person in brackets that trade or skill.",
    kinds={"yes": "it does, in any words", "no": "it doesn't"},
    examples=[
        ("Marta is a welder. So is Li.", "Li: welder", "yes"),
        ("Omar es fontanero.", "Omar: pintor", "no"),
        ("Noor is from Paris and can interpret.", "Noor: French", "yes"),
        ("Paul is around all day.", "Paul: teacher", "no"),
        ("Irene sabe hacer de todo.", "Irene: carpintero", "yes"),
        ("Sam is a porter.", "Sam: vet", "no"),
        ("Bea is a GP.", "Bea: doctor", "yes"),
    ],
)
ROLE = Question(
    "What the text says of the person and the job in brackets.",
    kinds={
        "does": "they do it or take part, or only they can",
        "can": "they are able to, as others may be",
        "cannot": "they must not or can't",
        "none": "it says none of these",
    },
    examples=[
        ("Marta paints the gate.", "Marta: the gate", "does"),
        ("Omar sabe podar.", "Omar: podar", "can"),
        ("Find an hour for a call of Li and Paul.", "Li and Paul: call", "does"),
        ("Irene no puede subir al tejado.", "Irene: el tejado", "cannot"),
        ("Only Noor can sign the forms.", "Noor: sign the forms", "does"),
        ("Sam is free, and mopping takes 1 hour.", "Sam: mopping", "none"),
        ("Lijar lleva 2 horas y se encarga Bea.", "Bea: Lijar", "does"),
        ("Kit or Hugo can do the windows.", "Kit or Hugo: the windows", "can"),
    ],
)
FIRST = Question(
    "Which of the two jobs in brackets must be done earlier, if the text says.",
    words="earlier",
    examples=[
        ("Painting can't start until the wall is sanded.", "Painting / sanding", "sanding"),
        ("Primero se poda y luego se riega.", "podar / regar", "podar"),
        ("Mopping takes 1 hour. After that, waxing takes 2 hours.", "Mopping / waxing", "Mopping"),
        ("Firmar lleva 10 minutos y va después de imprimir.", "Firmar / imprimir", "imprimir"),
        ("Marta does the windows and the bins.", "windows / bins", None),
        ("The gate must be welded before the fence goes up.", "The gate / the fence", "The gate"),
        ("Testing depends on the wiring.", "Testing / wiring", "wiring"),
        ("Antes de barnizar hay que lijar.", "barnizar / lijar", "lijar"),
    ],
)
REST = Question(
    "What the words in brackets mean for a plan of work.",
    kinds={
        "remark": "background, a heading, a wish for a plan or a figure that changes nothing",
        "rule": "a limit on when, how or by whom the work is done",
        "job": "further work to be done",
        "help": "someone is at hand, or able",
        "absent": "someone can't come at all",
    },
    examples=[
        ("The job is worth 900 euros.", "The job is worth 900 euros", "remark"),
        ("Paul is in hospital.", "Paul is in hospital", "absent"),
        ("Li has nothing on all day.", "Li has nothing on all day", "help"),
        ("Omar y Bea se llevan fatal.", "Omar y Bea se llevan fatal", "rule"),
        ("Tenemos tres encargos para hoy.", "Tenemos tres encargos para hoy", "remark"),
        ("The roof takes 2 hours, and the gutters need clearing too.", "the gutters need clearing too", "job"),
        ("Irene es soldadora y tiene 3 horas.", "Irene es soldadora", "help"),
        ("There is one ladder to share.", "There is one ladder to share", "rule"),
        ("Pick the first slot that suits them all.", "Pick the first slot that suits them all", "remark"),
        ("Se puede llamar a más gente.", "Se puede llamar a más gente", "help"),
        ("The rats are back in the barn.", "The rats are back in the barn", "remark"),
        ("La casa está en el número 14.", "La casa está en el número 14", "remark"),
    ],
)
