"""What a cascade would save at each threshold, from one reading of each case by each of its readers."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from cotejar.checks.decide import Checked, check, decide
from cotejar.evaluation.calibration import THRESHOLDS, Judged
from cotejar.evaluation.scores import ScoredCase
from cotejar.label import Label
from cotejar.readers.base import Reader
from cotejar.task import Task

Score = Callable[[Sequence[Label], Reader, Callable[[Checked], None]], Awaitable[list[ScoredCase]]]


async def judge_cascade(task: Task, readers: Sequence[Reader], cases: Sequence[Label], score: Score) -> list[Judged]:
    """`task` has a threshold of 0. No two cases have the same text."""
    judged = []
    reached_above = {case.text: -1.0 for case in cases}
    for reader in readers:
        seen: list[Checked] = []
        reached = [case for case in cases if reached_above[case.text] < THRESHOLDS[0]]
        scores = await score(reached, reader, seen.append)
        by_text = {one.reading.source.text: one for one in seen}
        for scored in scores:
            above, checked = reached_above[scored.case.text], by_text.get(scored.case.text)
            # Behind a learnt reader, the threshold is that reader's alone.
            follows = checked is not None and (checked.reading.read_by == "reader" or not task.reader)
            keeps = 1.0 if reader is readers[-1] or checked is None else _settles_up_to(checked, follows=follows)
            for record in scored.judged:
                confidence = record.confidence if follows else 1.0
                if keeps >= 0:
                    judged.append(Judged(confidence and min(confidence, keeps), record.right, above))
            reached_above[scored.case.text] = max(above, keeps)
    return judged


def _settles_up_to(checked: Checked, *, follows: bool) -> float:
    """The highest threshold at which the text is not passed on; -1 if it always is."""
    reading = checked.reading
    if not decide(checked).is_settled:
        return -1.0
    confidences = [draft.confidence or 0.0 for draft in reading.drafts]
    for confidence in sorted([*confidences, *filter(None, [reading.confidence])]) if follows else ():
        if not decide(check(replace(reading, threshold=math.nextafter(confidence, 2)))).is_settled:
            return confidence
    return 1.0
