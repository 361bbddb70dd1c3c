"""What a cascade would save at each threshold, from one reading of each case by each of its readers."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from cotejar.files.cases import Case
from cotejar.records.measure.calibration import THRESHOLDS, Judged
from cotejar.records.measure.scorecard import ScoredCase
from cotejar.records.readers.cascade import Cascade, is_unsettled
from cotejar.records.readers.contract import Reader, Reading
from cotejar.records.task import Task
from cotejar.text.source import Source

Score = Callable[[Sequence[Case], Reader], Awaitable[list[ScoredCase]]]


async def judge_cascade(task: Task, cascade: Cascade, cases: Sequence[Case], score: Score) -> list[Judged]:
    """`task` has a threshold of 0. No two cases have the same text."""
    judged = []
    reached_above = {case.text: -1.0 for case in cases}
    for reader in cascade.readers:
        watched, is_last = _Watched(reader), reader is cascade.readers[-1]
        for scored in await score([case for case in cases if reached_above[case.text] < THRESHOLDS[0]], watched):
            above, reading = reached_above[scored.case.text], watched.readings.get(scored.case.text)
            # Behind a learnt reader, the threshold is that reader's alone.
            follows = reading is not None and (reading.read_by == "reader" or not task.reader)
            keeps = 1.0 if is_last or reading is None else _settles_up_to(reading, follows=follows)
            for record in scored.judged:
                confidence = record.confidence if follows else 1.0
                if keeps >= 0:
                    judged.append(Judged(confidence and min(confidence, keeps), record.right, above))
            reached_above[scored.case.text] = max(above, keeps)
    return judged


def _settles_up_to(reading: Reading, *, follows: bool) -> float:
    """The highest threshold at which the text is not passed on; -1 if it always is."""
    if any(map(is_unsettled, reading.results)):
        return -1.0
    confidences = [draft.confidence or 0.0 for draft in reading.drafts]
    for confidence in sorted([*confidences, *filter(None, [reading.confidence])]) if follows else ():
        if any(map(is_unsettled, replace(reading, threshold=math.nextafter(confidence, 2)).results)):
            return confidence
    return 1.0


class _Watched:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.fingerprint = reader.fingerprint
        self.readings: dict[str, Reading] = {}

    async def read(self, source: Source) -> Reading:
        reading = self.readings[source.text] = await self._reader.read(source)
        return reading
