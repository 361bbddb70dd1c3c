"""A number that lost its sign, and a date to come that was put in the past."""

import re
from bisect import bisect_left
from datetime import date, datetime

from cotejar.records.checks.meaning.entries import Entry, Scene, Value
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.text.dates.iso import read_iso
from cotejar.text.numbers.further import negative_span
from cotejar.text.spans import Span
from cotejar.text.structure.topics import MONEY, topics_of
from cotejar.text.structure.words import asks

SIGN_LOST = Kind(
    "sign_lost",
    Reason.CONTRADICTED,
    "{value!r} is negative in the text: {words!r}",
    "{value!r} es negativo en el mensaje: {words!r}",
)
IN_THE_PAST = Kind(
    "in_the_past",
    Reason.CONTRADICTED,
    "{value!r} is before the day of the text, which speaks of a day to come: {words!r}",
    "{value!r} es anterior al mensaje, que habla de un día por venir: {words!r}",
)

# Such a field holds the size of what is taken off.
_DEDUCTED = re.compile(
    r"discount|descuento|dto|refund|reembolso|devol|credit|abono|deduc|retenc|withh|irpf|loss|perdida|debit"
)
_LOOKING_BACK = re.compile(
    r"\b(?:was|were|had|did|didn|been|since|ago|last|overdue|late|missed|expired|sent|paid|bought|came|took|made|got"
    r"|left|should have|(?!need|requir|expect|want|book|schedul|plann|deliver|complet|finish|renew|submitt|return"
    r"|receiv)\w{3,}ed|fue|fueron|era|eran|hubo|desde|hace(?! falta)|pasad[oa]|vencid[oa]|\w{2,}(?:aron|ieron|aba|aban"
    r"|abamos)|(?:venc|ten|deb|hab|quer)i(?:a|an|amos|ais)|(?:he|ha|han|hemos) \w+[ai]do)\b"
)
_PRETERITE = re.compile(r"\w{2}[óéí]\b(?<!qué)(?<!aquí)(?<!café)(?<!así)(?<!aré)(?<!eré)(?<!iré)(?<!dré)")
_LOOKING_AHEAD = re.compile(
    r"\b(?:by|before|until|no later than|due|deadline|will|ll|next|antes del?|para(?: el)?|hasta(?: el)?|vence|plazo"
    r"|limite|proximo|\w{3,}(?:[aei]r|dr)(?:a|an|e|emos|eis))\b"
)
_AHEAD_TOPICS = frozenset({"due", "arrival", "departure", "booking"})


def sign_lost(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    text = scene.outline.text
    signed = (
        negative_span(text, *place)
        if value.is_number and not str(value.leaf.value).startswith("-") and value.leaf.value
        else None
    )
    if signed is None or value.name.counts or _DEDUCTED.search(value.field.lower()):
        return None
    written = text.plain[signed[0] : signed[1]]
    if written.startswith("("):
        # After the name of a thing, brackets are an aside: "two nights (£180.00)".
        line = text.before(signed[0], 30).rpartition("\n")[2].rstrip(" ")
        is_a_sum = bool(topics_of(re.findall(r"\w+", line)[-2:]) & (MONEY | {"due"}) - {"price"})
        is_sure = is_a_sum or line[-1:] in (":", "\t", "|", "=") or scene.outline.cell_at(place[0]) is not None
    else:
        is_sure = "-" in written or "negativ" in written or text.plain.startswith((" grados", "°", " °"), place[1])
    return scene.objection(SIGN_LOST, value, place, signed) if is_sure else None


def in_the_past(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    today, given = scene.source.reference_date, value.leaf.value
    moment = read_iso(given) if today and isinstance(given, str) else None
    day = moment.date() if isinstance(moment, datetime) else moment
    if today is None or not isinstance(day, date) or day >= today:
        return None
    outline, dates = scene.outline, scene.source.timeline.dates
    first = bisect_left(dates, place[0], key=lambda one: one.start)
    written = next((one for one in dates[first : first + 3] if one.end <= place[1]), None)
    if written is None or not any(reading >= today for reading in written.readings) or not written.needs_reference:
        return None
    # A document's dates count from its own.
    if any(
        not one.needs_reference and any(0 <= (day - start).days < 183 for start in one.readings) for one in dates[:3]
    ):
        return None
    sentence = outline.clauses.sentences.at(place[0])
    start, end = max(sentence.start, place[0] - 120), min(sentence.stop - 1, place[1] + 60)
    clause = max(outline.clauses.clauses.at(place[0]).start, start)
    is_ahead = _LOOKING_AHEAD.search(outline.plain, clause, place[0] + 3) or any(
        map(asks, outline.words(range(clause, place[0])))
    )
    is_due = value.name.topics & _AHEAD_TOPICS and (today - day).days > 7
    is_back = _LOOKING_BACK.search(outline.plain, start, end) or _PRETERITE.search(outline.text.as_written(start, end))
    if (
        not (is_ahead or is_due)
        or is_back
        or (value.name.topics & {"issued", "invoice"} and "due" not in value.name.topics)
    ):
        return None
    return scene.objection(IN_THE_PAST, value, place, (clause, place[1]))
