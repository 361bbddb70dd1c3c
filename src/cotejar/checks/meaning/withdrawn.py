"""A value that the text takes back, or that stands only in a signature or in earlier mail."""

from functools import lru_cache

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldValue, Scene, named
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.denials import Withdrawal
from cotejar.text.folding import Span, fold
from cotejar.text.outline import Mention
from cotejar.text.topics import DOCUMENTS

DENIED = Kind("denied", Reason.CONTRADICTED, tr("the text denies or cancels {value!j}: {words!j}"))
REPLACED = Kind("replaced", Reason.CONTRADICTED, tr("the text replaces {value!j}: {words!j}"))
ONLY_QUOTED = Kind(
    "only_quoted",
    Reason.CONTRADICTED,
    tr("{value!j} stands only in quoted mail, which the message doesn't confirm or forward"),
)
ONLY_SIGNED = Kind("only_in_signature", Reason.CONTRADICTED, tr("{value!j} stands only in the signature"))

# A string with more than these around a number, such as an address, is not replaced by another number.
_MOST_OTHER_CHARACTERS = 24
_AGREEMENT = r"\b<meaning.agreement>\b(?! <meaning.greeted>)|\+1|👍"
_CANCELLING = r"\b(?:<denial.called_off>|<denial.calling_off>)\b"
_REFUSAL = r"(?:^|\n)[^\w\n]*<meaning.bare_no>|\b<meaning.refusing>\b"


def taken_back(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    for one in scene.withdrawals.over(*place):
        if _holds_against(scene, entry, value, place, one):
            edges = [*one.cue, one.start, one.end, *(one.heir.span if one.heir else ())]
            kind = REPLACED if one.force == "replaced" else DENIED
            return scene.objection(kind, value, place, (min(edges), max(edges)))
    return None


def _holds_against(scene: Scene, entry: Entry, value: FieldValue, place: Span, one: Withdrawal) -> bool:
    """Not where taking it back is the very thing that the record says, as in a reminder to "cancel the gym"."""
    name, quotes_the_cue = value.name, any(phrase.places.overlap(*one.cue) for phrase in entry.phrases)
    if quotes_the_cue or name.has("meaning.former") or _is_ending(value.field):
        return False
    if one.force == "lacking":
        is_picked = value.leaf.field.choices is not None or isinstance(value.leaf.path[-1], int)
        return is_picked and not name.has("meaning.purpose") and "item" not in name.topics
    if one.force in ("cancelled", "refused"):
        is_quoted = one.force == "cancelled" and _is_a_quotation(entry.task, value)
        return not (is_quoted or _is_a_reference(value, scene.mention_at(value, place)) or _says_it_is_off(entry))
    if one.heir is None:
        return True
    if not one.is_sure and (place[1] - place[0]) - (one.end - one.start) > _MOST_OTHER_CHARACTERS:
        return False
    if entry.holds(*one.heir.span, besides=value):
        return name.has("meaning.latter")
    heir_item = scene.clauses.items.index(one.heir.start)
    return one.is_sure or len(entry.group.entries) == 1 or heir_item not in entry.group.stretches(value.field, "items")


def _is_a_reference(value: FieldValue, mention: Mention | None) -> bool:
    """The record of "Cancel order 5512" is about that order."""
    if value.name.topics & (DOCUMENTS | {"contact", "phone"}):
        return not (value.name.counts or value.name.is_money or (mention and mention.is_moment))
    return mention is not None and mention.kind == "address"


def _is_a_quotation(task: Task, value: FieldValue) -> bool:
    """Whether the schema asks for the text's own words, which name a booking just as well when it is called off."""
    described = f"{value.leaf.field.description} {task.schema.json.get('description')}"
    is_verbatim = bool(DEFAULT.regex("(?i)<meaning.verbatim>").search(described))
    return isinstance(value.leaf.value, str) and "item" not in value.name.topics and is_verbatim


def _says_it_is_off(entry: Entry) -> bool:
    """Whether the record is one of a cancellation, or leaves room to be."""
    leaves = entry.leaves + (entry.record.leaves if entry.record else [])
    return _is_about_endings(entry.task) or any(map(_tells_of_an_ending, leaves))


def _tells_of_an_ending(leaf: Leaf) -> bool:
    name, choices = field_name(leaf.path).lower(), leaf.field.choices or ()
    if isinstance(leaf.value, bool):
        return _is_ending(name) if leaf.value else bool(DEFAULT.regex("<meaning.agreeing>").search(name))
    is_open = named(name).has("meaning.purpose") and not any(_is_ending(str(choice)) for choice in choices)
    # A "goma de borrar" is a thing, and calls nothing off.
    is_a_thing = not choices and "item" in named(name).topics
    return isinstance(leaf.value, str) and (is_open or (_is_ending(leaf.value) and not is_a_thing))


@lru_cache(maxsize=8)
def _is_about_endings(task: Task) -> bool:
    """By the schema's own description, unless a field is there to tell which records are."""
    fields, document = task.schema.fields, task.schema.json
    telling = (f"{name} {one.choices}" for name, one in fields.items() if one.choices or one.kinds == {"boolean"})
    about = " ".join(map(str, [document.get("title"), document.get("description"), *fields]))
    return _is_ending(about) and not any(map(_is_ending, telling))


def _is_ending(words: str) -> bool:
    return bool(DEFAULT.regex("<meaning.ending>").search(fold(words)))


def out_of_place(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    section = scene.sections.kind_at(place[0])
    if section in ("own", "attachment"):
        return None
    mention, reply = scene.mention_at(value, place), scene.side(_Reply)
    if section == "signature":
        return None if _may_be_signed(value, mention, reply) else scene.objection(ONLY_SIGNED, value, place)
    for new in reply.mentions:
        is_a_rival = mention and new.replaces([mention]) and scene.withdrawals.is_put_forward(new)
        if is_a_rival and (section != "forwarded" or new.kind == "count") and not entry.holds(*new.span, value):
            return scene.objection(REPLACED, value, place, (new.start, new.phrase_end))
    if _says_it_is_off(entry) and (reply.refusal or not reply.is_closing):
        return None
    if reply.refusal:
        return scene.objection(DENIED, value, place, reply.refusal)
    is_amended = any(entry.holds(*new.span, value) and (new.kind != "count" or new.is_bare) for new in reply.mentions)
    # The writer may name the record's own thing: "the chairs go to room 4".
    things = (place for one in entry.phrases if "contact" not in one.name.topics for place in one.places.some())
    is_continued = not reply.thanks and any(scene.sections.kind_at(start) == "own" for start, _ in things)
    is_left = section == "quoted" and (reply.is_closing or not (reply.takes_it_up or is_amended or is_continued))
    return scene.objection(ONLY_QUOTED, value, place) if is_left else None


def _may_be_signed(value: FieldValue, mention: Mention | None, reply: "_Reply") -> bool:
    """A signature says who writes, and from where."""
    name = value.name
    if mention is None:
        return "item" not in name.topics or "contact" in name.topics
    if name.counts and value.is_number:
        return False
    if name.topics & {"contact", "phone", "postcode"} or name.is_said_of(mention):
        return True
    if mention.is_moment:
        return all(other.kind != mention.kind for other in reply.mentions)
    return not value.is_number and name.topics.isdisjoint(DOCUMENTS)


class _Reply:
    """What the writer's own words do with the mail under them."""

    def __init__(self, scene: Scene) -> None:
        own, regex = scene.sections.stretches("own"), scene.lexicon.regex

        def said(pattern: str, *, even_negated: bool = False) -> Span | None:
            found = (one for span in own for one in regex(pattern).finditer(scene.plain, *span))
            return next((one.span() for one in found if even_negated or scene.is_negated(one.start()) is False), None)

        words = [word for span in own for word in scene.text.tokens_in(*span)]
        goes_ahead = bool(said(r"\b<meaning.go_ahead>\b"))
        self.mentions = [one for span in own for one in scene.mentions_in(*span) if scene.stands(one)][:MOST_PLACES]
        self.thanks = bool(scene.lexicon.cue("meaning.thanking").search(scene.plain, 0, 2000))
        self.is_closing = not goes_ahead and bool(said(r"\b<meaning.closing>\b"))
        # Words that call it off, and name nothing else to call off.
        self.refusal = None if self.mentions or goes_ahead else said(_CANCELLING) or said(_REFUSAL, even_negated=True)
        if any(one.kind == "count" and not one.is_bare for one in self.mentions):  # An order of its own.
            self.takes_it_up = goes_ahead or scene.among(words, "grammar.adding")
        else:
            self.takes_it_up = goes_ahead or not words or bool(said(_AGREEMENT)) or scene.asks(*words)
