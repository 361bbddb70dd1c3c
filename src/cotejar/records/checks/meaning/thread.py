"""A value that stands only in a signature, or in earlier mail that the writer doesn't take up."""

import re
from functools import cached_property
from itertools import islice

from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Scene, Value
from cotejar.records.checks.meaning.taken_back import DENIED, REPLACED, says_it_is_off
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.naming import senses
from cotejar.text.structure.topics import DOCUMENTS
from cotejar.text.structure.words import ADDING, asks
from cotejar.text.withdrawal.cues import CANCELLING
from cotejar.text.withdrawal.denial import is_negated
from cotejar.text.withdrawal.rivals import is_plainly_offered, replaced_by

ONLY_QUOTED = Kind(
    "only_quoted",
    Reason.CONTRADICTED,
    "{value!r} stands only in quoted mail, which the message doesn't confirm or forward",
    "{value!r} solo aparece en un correo citado, que el mensaje no confirma ni reenvía",
)
ONLY_SIGNED = Kind(
    "only_in_signature",
    Reason.CONTRADICTED,
    "{value!r} stands only in the signature",
    "{value!r} solo aparece en la firma",
)

_GO_AHEAD = re.compile(
    r"\b(?:confirm\w*|go ahead|go for it|proceed\w*|proced[ae]\w*|approv\w+|aprob\w+|aprueb\w+|accept\w*|acept\w+"
    r"|agreed?|authori[sz]\w+|autoriz\w+|adelante|de acuerdo|conforme|visto bueno|do (?:it|so|that)|please do|hazlo"
    r"|haced?lo|again|same|repeat|otra vez|de nuevo|lo mismo|repet\w+|repit\w+|below|abajo|forward(?:ing"
    r"|ed)?(?! to (?:hear|see))|reenvi\w+|fyi|(?:os|te|le|les) paso|handle|deal with|take care|look (?:at|into)|ocup\w+"
    r"|encarg\w+|gestion\w+|tramit\w+|still|sigue|seguimos|todavia|aun|any (?:news|update)|chas\w+|follow\w* up"
    r"|remind\w*|recuerdo|recordatorio|novedad\w*|noticias|insisto|reitero|as (?:requested|discussed|quoted)|stands"
    r"|mantene\w+)\b"
)
_YES = re.compile(
    r"\b(?:yes|yep|yeah|yup|sure|ok|okay|fine|correct|right|exactly|indeed|perfect|great|good|works|suits|deal"
    r"|absolutely|of course|no problem|si(?=\s*[,.!]|\s*$| por favor| gracias)|vale|claro|correcto|exacto|eso es|asi es"
    r"|perfecto|genial|estupendo|bien|dale|venga|por supuesto|efectivamente|sin problema)\b(?! (?:morning|afternoon"
    r"|evening|day|weekend))|\+1|👍"
)
_CLOSED = re.compile(
    r"\b(?:arrived|received|delivered|came|got (?:them|it|everything|here)|turned up|sorted|solved|resolved|fixed|done"
    r"|closed|already|llegaron|llego|llegado|recibid[oa]s?|recibimos|recibi|entregad[oa]s?|resuelt[oa]|solucionad[oa]"
    r"|arreglad[oa]|ya (?:esta\w*|l[oa]s? \w+|tenemos))\b"
)
_THANKING = re.compile(r"\b(?:thanks|thank you|gracias) (?:\w+ ){0,2}(?:for|por)\b")
_REFUSED = re.compile(
    r"(?:^|\n)[^\w\n]*(?:no|nope)\b(?=[,.!]|\s*$| thanks| thank you| gracias)|\b(?:no longer|ya no|not (?:needed"
    r"|necessary|any ?more|this time|now)|no (?:need|hace\w* falta|necesit\w+|quer\w+|es necesario)|(?:do not"
    r"|don't) (?:need|want|send|order|bother)|mejor no|lo dejamos)\b"
)


class Reply:
    """What the writer's own words do with the mail under them."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._outline = scene, scene.outline
        self._own = scene.outline.parts.stretches("own")

    @cached_property
    def mentions(self) -> list[Mention]:
        found = (one for stretch in self._own for one in self._outline.mentions_in(stretch.start, stretch.stop))
        return [one for one in found if self._scene.stands(one)][:MOST_PLACES]

    @cached_property
    def refusal(self) -> Span | None:
        """Words that call it off, and name nothing else to call off."""
        found = self._said(CANCELLING) or self._said(_REFUSED, negated=True)
        return None if found is None or self.mentions or self._said(_GO_AHEAD) else found.span()

    @cached_property
    def is_closing(self) -> bool:
        return bool(self._said(_CLOSED)) and not self._said(_GO_AHEAD)

    @cached_property
    def takes_it_up(self) -> bool:
        words = [word for stretch in self._own for word in self._outline.words(stretch)]
        has_its_own_order = any(one.kind == "count" and not one.is_bare for one in self.mentions)
        if has_its_own_order:
            return bool(self._said(_GO_AHEAD) or not ADDING.isdisjoint(words))
        return not words or bool(self._said(_GO_AHEAD) or self._said(_YES) or any(map(asks, words)))

    def _said(self, pattern: re.Pattern[str], *, negated: bool = False) -> re.Match[str] | None:
        found = (one for own in self._own for one in pattern.finditer(self._outline.plain, own.start, own.stop))
        return next((one for one in found if negated or is_negated(self._outline, one.start()) is False), None)


def out_of_place(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    part = scene.outline.parts.kind_at(place[0])
    if part in ("own", "attachment"):
        return None
    mention, reply = scene.mention_at(value, place), scene.side(Reply)
    if part == "signature":
        return None if _may_be_signed(value, mention, reply) else scene.objection(ONLY_SIGNED, value, place)
    for new in reply.mentions if mention else ():
        is_rival = mention and replaced_by(new, [mention]) and is_plainly_offered(scene.outline, new)
        if is_rival and (part != "forwarded" or new.kind == "count") and not entry.holds(new.start, new.end, value):
            return scene.objection(REPLACED, value, place, (new.start, new.phrase_end))
    if says_it_is_off(task, entry) and (reply.refusal or not reply.is_closing):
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
    is_thanks = _THANKING.search(scene.outline.plain, 0, 2000)
    return not is_thanks and any(scene.outline.parts.kind_at(start) == "own" for start, _ in places)


def _may_be_signed(value: Value, mention: Mention | None, reply: Reply) -> bool:
    """A signature says who writes, and from where."""
    name = value.name
    if mention is None:
        return "item" not in name.topics or not name.topics.isdisjoint({"contact"})
    if name.counts and value.is_number:
        return False
    if name.topics & {"contact", "phone", "postcode"} or name.senses & senses(tuple(mention.role)):
        return True
    if mention.kind in ("date", "time"):
        return not any(other.kind == mention.kind for other in reply.mentions)
    return not value.is_number and name.topics.isdisjoint(DOCUMENTS)
