"""Which tasks must come before which."""

from itertools import combinations

from cotejar.planning.reading.interview.notes import Chore, Notes
from cotejar.planning.reading.interview.questions import FIRST
from cotejar.planning.reading.mission import stems
from cotejar.planning.reading.order import written_orders


async def read_order(notes: Notes) -> None:
    """The model is a second witness to the words, and the only one where they have no word of order."""
    mission, named = notes.mission, notes.tasks_named()
    orders = [*written_orders(mission, named)]
    for cue, pairs in orders:
        sentence = mission.sentence(cue.start)
        if not pairs:
            notes.unread_limits.append(notes.left_out(sentence))
        for earlier, later in pairs:
            places = [one.at.start for one in named if one.of in (earlier, later) and one.at.start in sentence]
            start = sentence.start if len(places) > 1 else mission.sentence(sentence.start - 1).start
            first = await _first(notes, range(start, sentence.stop), earlier, later)
            later.after[earlier] = first is earlier or later.after.get(earlier, False)
            if first is later:
                notes.unread_limits.append(notes.left_out(sentence))
        notes.used.append(cue)
    for sentence in mission.sentences:
        here = {one.of: one.at for one in named if one.at.start in sentence}
        for one, other in () if any(order.cue.start in sentence for order in orders) else combinations(here, 2):
            is_told_again = here[one] != one.words or here[other] != other.words
            if is_told_again and (first := await _first(notes, sentence, one, other)):
                (other if first is one else one).after.setdefault(first, False)


async def _first(notes: Notes, text: range, one: Chore, other: Chore) -> Chore | None:
    pair = sorted((one, other), key=lambda chore: chore.words.start)
    answer = await notes.ask(FIRST, text, " / ".join(chore.name for chore in pair))
    shared = [len(set(stems(answer.words or "")) & set(stems(chore.name))) for chore in pair]
    return None if shared[0] == shared[1] else pair[shared[1] > shared[0]]
