"""A value that the text takes back, or that stands only in a signature or in earlier mail."""

import re
from functools import cached_property, lru_cache
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldValue, Scene
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.corrections import is_plainly_offered, replaced_by
from cotejar.text.denials import Withdrawal, is_negated
from cotejar.text.folding import Span, fold
from cotejar.text.grammar import cancelling
from cotejar.text.outline import Mention
from cotejar.text.topics import DOCUMENTS, name_words, topics_of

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
_REFUSAL = r"(?:^|\n)[^\w\n]*<meaning.bare_no>|\b<meaning.refusing>\b"


def taken_back(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    for withdrawal in scene.withdrawals.over(*place):
        if _holds_against(scene, entry, value, place, withdrawal):
            stretches = [withdrawal.cue, (withdrawal.start, withdrawal.end)]
            stretches += [(withdrawal.heir.start, withdrawal.heir.end)] if withdrawal.heir else []
            words = min(start for start, _ in stretches), max(end for _, end in stretches)
            return scene.objection(REPLACED if withdrawal.force == "replaced" else DENIED, value, place, words)
    return None


def _holds_against(scene: Scene, entry: Entry, value: FieldValue, place: Span, one: Withdrawal) -> bool:
    """Not where taking it back is the very thing that the record says."""
    name = value.name
    if _is_called(name.words, "meaning.former") or _is_ending(value.field) or _quotes(entry, one.cue):
        return False
    if one.force == "lacking":
        is_picked = value.leaf.field.choices is not None or isinstance(value.leaf.path[-1], int)
        return is_picked and not _is_called(name.words, "meaning.purpose") and not name.topics & {"item"}
    if one.force in ("cancelled", "refused"):
        is_named = _is_a_reference(scene, value, place) or (
            one.force == "cancelled" and _is_a_quotation(entry.task, value)
        )
        return not is_named and not _says_it_is_off(entry)
    if one.heir is None:
        return True
    if not one.is_sure and (place[1] - place[0]) - (one.end - one.start) > _MOST_OTHER_CHARACTERS:
        return False
    if entry.holds(one.heir.start, one.heir.end, besides=value):
        return _is_called(name.words, "meaning.latter")
    heir_item = scene.outline.clauses.items.index(one.heir.start)
    is_another_entry = len(entry.group.entries) > 1 and heir_item in entry.group.stretches(value.field, "items")
    return one.is_sure or not is_another_entry


def _is_a_reference(scene: Scene, value: FieldValue, place: Span) -> bool:
    """ "Cancel order 5512" is about that order."""
    name, mention = value.name, scene.mention_at(value, place)
    if name.topics & (DOCUMENTS | {"contact", "phone"}):
        return not (name.counts or name.is_money or (mention and mention.kind in ("date", "time")))
    return mention is not None and mention.kind == "address"


def _is_a_quotation(task: Task, value: FieldValue) -> bool:
    """Whether the schema asks for the text's own words, which name a booking just as well when it is called off."""
    described = f"{value.leaf.field.description} {task.schema.json.get('description')}"
    is_verbatim = bool(DEFAULT.regex("<meaning.verbatim>", re.IGNORECASE).search(described))
    return isinstance(value.leaf.value, str) and "item" not in value.name.topics and is_verbatim


def _quotes(entry: Entry, cue: Span) -> bool:
    """Whether the cue is among the record's own words, as in a reminder to "cancel the gym"."""
    return any(phrase.places.overlap(*cue) for phrase in entry.phrases)


def _says_it_is_off(entry: Entry) -> bool:
    """Whether the record is one of a cancellation, or leaves room to be."""
    leaves = [*entry.leaves, *(entry.record.leaves if entry.record else ())]
    return _is_about_endings(entry.task) or any(map(_tells_of_an_ending, leaves))


def _tells_of_an_ending(leaf: Leaf) -> bool:
    name = field_name(leaf.path).lower()
    if isinstance(leaf.value, bool):
        return _is_ending(name) if leaf.value else bool(DEFAULT.regex("<meaning.agreeing>").search(name))
    if not isinstance(leaf.value, str):
        return False
    could_have = any(_is_ending(str(choice)) for choice in leaf.field.choices or ())
    is_open = not could_have and _is_called(name_words(name), "meaning.purpose")
    # A "goma de borrar" is a thing, and calls nothing off.
    is_a_thing = not leaf.field.choices and "item" in topics_of(name_words(name))
    return is_open or (_is_ending(leaf.value) and not is_a_thing)


@lru_cache(maxsize=8)
def _is_about_endings(task: Task) -> bool:
    """By the schema's own description, unless a field is there to tell which records are."""
    fields = task.schema.fields
    has_a_field = any(
        _is_ending(f"{name} {one.choices}") for name, one in fields.items() if one.choices or one.kinds == {"boolean"}
    )
    about = [task.schema.json.get("title"), task.schema.json.get("description"), *fields]
    return not has_a_field and _is_ending(" ".join(map(str, about)))


def _is_ending(words: str) -> bool:
    return bool(DEFAULT.regex("<meaning.ending>").search(fold(words)))


def _is_called(name: tuple[str, ...], entry: str) -> bool:
    return not DEFAULT.words(entry).isdisjoint(name)


def out_of_place(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    part = scene.outline.parts.kind_at(place[0])
    if part in ("own", "attachment"):
        return None
    mention, reply = scene.mention_at(value, place), scene.side(_Reply)
    if part == "signature":
        return None if _may_be_signed(value, mention, reply) else scene.objection(ONLY_SIGNED, value, place)
    for new in reply.mentions if mention else ():
        is_rival = mention and replaced_by(new, [mention]) and is_plainly_offered(scene.outline, new)
        if is_rival and (part != "forwarded" or new.kind == "count") and not entry.holds(new.start, new.end, value):
            return scene.objection(REPLACED, value, place, (new.start, new.phrase_end))
    if _says_it_is_off(entry) and (reply.refusal or not reply.is_closing):
        return None
    if reply.refusal:
        return scene.objection(DENIED, value, place, reply.refusal)
    is_amended = any(
        entry.holds(new.start, new.end, value) and (new.kind != "count" or new.is_bare) for new in reply.mentions
    )
    if part == "quoted" and (reply.is_closing or not (reply.takes_it_up or is_amended or _is_continued(scene, entry))):
        return scene.objection(ONLY_QUOTED, value, place)
    return None


def _is_continued(scene: Scene, entry: Entry) -> bool:
    """Whether the writer names the record's own thing: "the chairs go to room 4"."""
    things = (phrase for phrase in entry.phrases if "contact" not in phrase.name.topics)
    places = (place for thing in things for place in islice(thing.places, MOST_PLACES))
    is_thanks = scene.lexicon.cue("meaning.thanking").search(scene.outline.plain, 0, 2000)
    return not is_thanks and any(scene.outline.parts.kind_at(start) == "own" for start, _ in places)


def _may_be_signed(value: FieldValue, mention: Mention | None, reply: "_Reply") -> bool:
    """A signature says who writes, and from where."""
    name = value.name
    if mention is None:
        return "item" not in name.topics or not name.topics.isdisjoint({"contact"})
    if name.counts and value.is_number:
        return False
    if name.topics & {"contact", "phone", "postcode"} or name.is_said_of(mention):
        return True
    if mention.kind in ("date", "time"):
        return not any(other.kind == mention.kind for other in reply.mentions)
    return not value.is_number and name.topics.isdisjoint(DOCUMENTS)


class _Reply:
    """What the writer's own words do with the mail under them."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._outline, self._lexicon = scene, scene.outline, scene.lexicon
        self._own = scene.outline.parts.stretches("own")

    @cached_property
    def mentions(self) -> list[Mention]:
        found = (one for stretch in self._own for one in self._outline.mentions_in(stretch.start, stretch.stop))
        return [one for one in found if self._scene.stands(one)][:MOST_PLACES]

    @cached_property
    def refusal(self) -> Span | None:
        """Words that call it off, and name nothing else to call off."""
        found = self._said(cancelling(self._lexicon)) or self._said(self._lexicon.regex(_REFUSAL), negated=True)
        return None if found is None or self.mentions or self._goes_ahead else found.span()

    @cached_property
    def is_closing(self) -> bool:
        return bool(self._said(self._lexicon.cue("meaning.closing"))) and not self._goes_ahead

    @cached_property
    def takes_it_up(self) -> bool:
        words = [word for stretch in self._own for word in self._outline.words(stretch)]
        has_its_own_order = any(one.kind == "count" and not one.is_bare for one in self.mentions)
        if has_its_own_order:
            return self._goes_ahead or not self._lexicon.words("grammar.adding").isdisjoint(words)
        agrees = self._goes_ahead or self._said(self._lexicon.regex(_AGREEMENT))
        return not words or bool(agrees) or self._scene.asks(*words)

    @cached_property
    def _goes_ahead(self) -> bool:
        return bool(self._said(self._lexicon.cue("meaning.go_ahead")))

    def _said(self, pattern: re.Pattern[str], *, negated: bool = False) -> re.Match[str] | None:
        found = (one for own in self._own for one in pattern.finditer(self._outline.plain, own.start, own.stop))
        return next((one for one in found if negated or is_negated(self._outline, one.start()) is False), None)
