"""Several readers as one: each gets what the one before could not settle."""

import json
from collections.abc import Sequence
from dataclasses import replace

from cotejar.records.objections import KINDS
from cotejar.records.outcomes import Reason, Record, Rejection
from cotejar.records.readers.contract import Reader, Reading
from cotejar.text.source import Source


class Cascade:
    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers = readers

    @property
    def fingerprint(self) -> str | None:
        fingerprints = [reader.fingerprint for reader in self.readers]
        return None if None in fingerprints else json.dumps(fingerprints)

    async def read(self, source: Source) -> Reading:
        reading = await self.readers[0].read(source)
        for reader in self.readers[1:]:
            if not any(map(is_unsettled, reading.results)):
                break
            # Only a stronger model is an escalation: behind a learnt reader, a model is the usual thing.
            escalated = reading.read_by == "model"
            reading = replace(await reader.read(source), escalated=escalated, unfamiliar=reading.unfamiliar)
        return reading


def is_unsettled(result: Record[object] | Rejection) -> bool:
    if isinstance(result, Record):
        return not all(KINDS[objection.code].final for objection in result.objections)
    return not result.final and result.reason is not Reason.NO_RECORD
