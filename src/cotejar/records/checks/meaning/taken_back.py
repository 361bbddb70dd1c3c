"""A value that the text denies, cancels or replaces."""

import re
from functools import lru_cache

from cotejar.records.checks.meaning.entries import Entry, Scene, Value
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.schemas.paths import field_name
from cotejar.schemas.schema import Leaf
from cotejar.text.folding import Folded
from cotejar.text.spans import Span
from cotejar.text.structure.naming import name_words
from cotejar.text.structure.topics import DOCUMENTS
from cotejar.text.structure.words import word_set
from cotejar.text.withdrawal.denial import Withdrawal

DENIED = Kind(
    "denied",
    Reason.CONTRADICTED,
    "the text denies or cancels {value!r}: {words!r}",
    "el mensaje niega o anula {value!r}: {words!r}",
)
REPLACED = Kind(
    "replaced",
    Reason.CONTRADICTED,
    "the text replaces {value!r}: {words!r}",
    "el mensaje sustituye {value!r}: {words!r}",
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
