"""Outcomes that need no work: a person's label, or the verdict that the same checks gave the same replies."""

import hashlib
import json
import sys
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.ledger.database import storable
from cotejar.engine.run import Run
from cotejar.records.labels.answers import Answers
from cotejar.records.labels.examples import with_chosen_examples
from cotejar.records.outcomes import Outcome, Reason
from cotejar.records.readers.chat.disclosure import disclose
from cotejar.records.readers.choosing import choose_readers
from cotejar.records.run.halting import Halt
from cotejar.records.run.pipeline import Item
from cotejar.records.run.stored import read_outcome, write_outcome
from cotejar.records.task import Task
from cotejar.schemas.schema import Schema

_LIBRARIES_THAT_CHECK = ("dateparser", "jiter", "jsonschema-rs", "phonenumbers", "python-stdnum", "text2num")


class Known:
    def __init__(self, run: Run, task: Task) -> None:
        self.halt = Halt(run, task)
        self._task = task
        self._entries = run.entries
        self._answers = run.entries and Answers(run.entries.database, task, run.id)
        self._models = [run.model, *([run.open_model(task.escalate)] if task.escalate else [])]
        readers = choose_readers(run, task).fingerprint
        # A Pydantic model's validators can change unseen.
        self._keeps = readers is not None and type(task.schema) is Schema
        # A recording needs the replies themselves.
        self._reuses = self._keeps and not run.settings.fresh and not run.settings.record
        described = json.dumps([_code_digest(), readers, task], default=_described) if self._keeps else ""
        self._checks = hashlib.sha256(described.encode())

    def outcome_or(self, text: Text) -> Item:
        if self._answers and (labelled := self._answers.find(text)):
            return labelled
        if self._reuses and self._entries and (verdict := self._entries.find_verdict(self._key(text))):
            return read_outcome(verdict, text)
        return self.halt.outcome_or(text)

    def keep(self, outcome: Outcome[Any], replies: list[int]) -> None:
        # A server's context may grow, and the first model may come back.
        may_change = outcome.fallback or any(one.reason is Reason.TOO_LONG for one in outcome.rejections)
        if self._keeps and self._entries and replies and not may_change and not self._was_masked(outcome.text):
            self._entries.add_verdict(self._key(outcome.text), replies, write_outcome(outcome))

    def _was_masked(self, text: Text) -> bool:
        """Then the verdict has personal data that the ledger's replies don't."""
        shown = with_chosen_examples(self._task.for_models)[0]
        return any(disclose(shown, text, model.traits).text.text != text.text for model in self._models)

    def _key(self, text: Text) -> bytes:
        digest = self._checks.copy()
        digest.update(storable(f"{text.reference_date} {text.parts} {text.doubts}\n{text.text}"))
        return digest.digest()[:16]


def _described(part: Any) -> object:
    """A task, or a part of one, as JSON."""
    return getattr(part, "fingerprint", None) or [getattr(part, each.name) for each in fields(part)]


@cache
def _code_digest() -> str:
    """So that a corrected check, in Cotejar or in a library, is applied to the stored replies."""
    digest = hashlib.sha256(repr([sys.version_info[:2], *map(version, _LIBRARIES_THAT_CHECK)]).encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
