"""A value that the text takes back, or that stands only in a signature or in earlier mail."""

import re
from functools import cached_property, lru_cache
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, Scene, Value
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.corrections import is_plainly_offered, replaced_by
from cotejar.text.denials import Withdrawal, is_negated
from cotejar.text.folding import Folded, Span
from cotejar.text.grammar import ADDING, CANCELLING, asks, word_set
from cotejar.text.outline import Mention
from cotejar.text.topics import DOCUMENTS, name_words, senses

# JOINED: A value that the text denies, cancels or replaces.

DENIED = Kind(
    "denied",
    Reason.CONTRADICTED,
    tr("the text denies or cancels {value!j}: {words!j}"),
)
REPLACED = Kind(
    "replaced",
    Reason.CONTRADICTED,
    tr("the text replaces {value!j}: {words!j}"),
)

_ENDING = re.compile(
    r"cancel|anul|withdr|\bbaja\b|remov|delet|elimin|borr|quitar|return|devol|refund|reembols|declin|reject|rechaz"
    r"|unsubscri|\bvoid|absen|ausen|unavailab|exclu|unwanted"
)
_FORMER = word_set(
    """old previous prev original former wrong incorrect from before missing avoid without no not anterior antiguo
    antigua viejo vieja previo previa erroneo erronea inicial faltan sin evitar"""
)
_LATTER = frozenset({"new", "correct", "corrected", "updated", "final", "nuevo", "nueva", "correcto", "correcta"})
_PURPOSE = word_set(
    """intent intention action status reason summary issue problem category topic request subject intencion accion
    estado motivo resumen problema incidencia categoria tema solicitud peticion asunto"""
)
_VERBATIM = re.compile(r"as written|word for word|verbatim|tal (?:y )?como|palabra por palabra|literalmente", re.I)
# A string with more than these around a number, such as an address, is not replaced by another number.
_MOST_OTHER_CHARACTERS = 24
_AGREEING = re.compile(r"attend|asist|confirm|accept|acept|availab|disponib|activ|want|quiere|need|necesit|coming|keep")


def taken_back(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    for withdrawal in scene.withdrawals.over(*place):
        if _holds_against(task, scene, entry, value, place, withdrawal):
            stretches = [withdrawal.cue, (withdrawal.start, withdrawal.end)]
            stretches += [(withdrawal.heir.start, withdrawal.heir.end)] if withdrawal.heir else []
            words = min(start for start, _ in stretches), max(end for _, end in stretches)
            return scene.objection(REPLACED if withdrawal.force == "replaced" else DENIED, value, place, words)
    return None


def _holds_against(task: Task, scene: Scene, entry: Entry, value: Value, place: Span, one: Withdrawal) -> bool:
    """Not where taking it back is the very thing that the record says."""
    name = value.name
    if not _FORMER.isdisjoint(name.words) or _ENDING.search(value.field.lower()) or _quotes(entry, one.cue):
        return False
    if one.force == "lacking":
        is_picked = value.leaf.field.choices is not None or isinstance(value.leaf.path[-1], int)
        return is_picked and _PURPOSE.isdisjoint(name.words) and not name.topics & {"item"}
    if one.force in ("cancelled", "refused"):
        is_named = _is_a_reference(scene, value, place) or (one.force == "cancelled" and _is_a_quotation(task, value))
        return not is_named and not says_it_is_off(task, entry)
    if one.heir is None:
        return True
    if not one.is_sure and (place[1] - place[0]) - (one.end - one.start) > _MOST_OTHER_CHARACTERS:
        return False
    if entry.holds(one.heir.start, one.heir.end, besides=value):
        return not _LATTER.isdisjoint(name.words)
    heir_item = scene.outline.clauses.items.index(one.heir.start)
    is_another_entry = len(entry.group.entries) > 1 and heir_item in entry.group.stretches(value.field, "items")
    return one.is_sure or not is_another_entry


def _is_a_reference(scene: Scene, value: Value, place: Span) -> bool:
    """ "Cancel order 5512" is about that order."""
    name, mention = value.name, scene.mention_at(value, place)
    if name.topics & (DOCUMENTS | {"contact", "phone"}):
        return not (name.counts or name.is_money or (mention and mention.kind in ("date", "time")))
    return mention is not None and mention.kind == "address"


def _is_a_quotation(task: Task, value: Value) -> bool:
    """Whether the schema asks for the text's own words, which name a booking just as well when it is called off."""
    described = f"{value.leaf.field.description} {task.schema.json.get('description')}"
    return isinstance(value.leaf.value, str) and "item" not in value.name.topics and bool(_VERBATIM.search(described))


def _quotes(entry: Entry, cue: Span) -> bool:
    """Whether the cue is among the record's own words, as in a reminder to "cancel the gym"."""
    return any(phrase.places.overlap(*cue) for phrase in entry.phrases)


def says_it_is_off(task: Task, entry: Entry) -> bool:
    """Whether the record is one of a cancellation, or leaves room to be."""
    leaves = [*entry.leaves, *(entry.record.leaves if entry.record else ())]
    return _is_about_endings(task) or any(map(_tells_of_an_ending, leaves))


def _tells_of_an_ending(leaf: Leaf) -> bool:
    name = field_name(leaf.path).lower()
    if isinstance(leaf.value, bool):
        return bool((_ENDING if leaf.value else _AGREEING).search(name))
    if not isinstance(leaf.value, str):
        return False
    could_have = any(_ENDING.search(str(choice).lower()) for choice in leaf.field.choices or ())
    is_open = not could_have and not _PURPOSE.isdisjoint(name_words(name))
    return is_open or bool(_ENDING.search(Folded(leaf.value).plain))


@lru_cache(maxsize=8)
def _is_about_endings(task: Task) -> bool:
    """By the schema's own description, unless a field is there to tell which records are."""
    fields = task.schema.fields
    has_a_field = any(
        _ENDING.search(f"{name} {one.choices}".lower())
        for name, one in fields.items()
        if one.choices or one.kinds == {"boolean"}
    )
    about = [task.schema.json.get("title"), task.schema.json.get("description"), *fields]
    return not has_a_field and bool(_ENDING.search(Folded(" ".join(map(str, about))).plain))


# JOINED: A value that stands only in a signature, or in earlier mail that the writer doesn't take up.

ONLY_QUOTED = Kind(
    "only_quoted",
    Reason.CONTRADICTED,
    tr("{value!j} stands only in quoted mail, which the message doesn't confirm or forward"),
)
ONLY_SIGNED = Kind(
    "only_in_signature",
    Reason.CONTRADICTED,
    tr("{value!j} stands only in the signature"),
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
