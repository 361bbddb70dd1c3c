"""Outcomes that need no work: a person's correction, or the verdict that the same checks gave the same replies."""

import hashlib
import json
import sys
from dataclasses import astuple, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.ledger.database import storable
from cotejar.engine.run import Run
from cotejar.records.labels.corrections import Corrections
from cotejar.records.outcomes import Outcome, Reason
from cotejar.records.readers.chat.disclosure import disclose
from cotejar.records.run.pipeline import Item
from cotejar.records.run.stored import read_outcome, write_outcome
from cotejar.records.task import Task
from cotejar.schemas.schema import Schema

_LIBRARIES_THAT_CHECK = ("dateparser", "jiter", "jsonschema-rs", "phonenumbers", "python-stdnum", "text2num")


class Known:
    def __init__(self, run: Run, task: Task) -> None:
        self._task = task
        self._run = run
        self._entries = run.entries
        corrections = run.entries and Corrections(run.entries.database, task.schema)
        self._corrections = corrections if corrections and corrections.exist else None
        self._models = [run.model, *([run.open_model(task.escalate)] if task.escalate else [])]
        self._keeps = self._is_repeatable()
        # A recording needs the replies themselves.
        self._reuses = self._keeps and not run.settings.fresh and not run.settings.record
        self._checks = hashlib.sha256(self._described().encode() if self._keeps else b"")

    def outcome_or(self, text: Text) -> Item:
        if self._corrections and (corrected := self._corrections.find(text, many=self._task.many)):
            return corrected
        if self._reuses and self._entries and (verdict := self._entries.find_verdict(self._key(text))):
            return read_outcome(verdict, text)
        return text

    def keep(self, outcome: Outcome[Any], replies: list[int]) -> None:
        # A server's context may grow, and the first model may come back.
        may_change = outcome.fallback or any(one.reason is Reason.TOO_LONG for one in outcome.rejections)
        if self._keeps and self._entries and replies and not may_change and not self._was_masked(outcome.text):
            self._entries.add_verdict(self._key(outcome.text), replies, write_outcome(outcome))

    def _was_masked(self, text: Text) -> bool:
        """Then the verdict has personal data that the ledger's replies don't."""
        return any(disclose(self._task, text, model.traits).text.text != text.text for model in self._models)

    def _key(self, text: Text) -> bytes:
        digest = self._checks.copy()
        digest.update(storable(f"{text.reference_date}\n{text.text}"))
        return digest.digest()[:16]

    def _is_repeatable(self) -> bool:
        """A Pydantic model's validators and a recording can change unseen."""
        return type(self._task.schema) is Schema and not any(model.traits.recorded for model in self._models)

    def _described(self) -> str:
        task = {each.name: getattr(self._task, each.name) for each in fields(self._task)}
        task |= {"schema": self._task.schema.json, "examples": [astuple(one) for one in self._task.examples]}
        models = [(model.name, model.endpoint) for model in self._models]
        return json.dumps([_code_digest(), task, models, self._run.max_output_tokens])


@cache
def _code_digest() -> str:
    """So that a corrected check, in Cotejar or in a library, is applied to the stored replies."""
    digest = hashlib.sha256(repr([sys.version_info[:2], *map(version, _LIBRARIES_THAT_CHECK)]).encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
