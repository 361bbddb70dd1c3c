"""Which readers a task gets, and in what order."""

import asyncio

from cotejar.core.errors import InputError
from cotejar.engine.gateway import Gateway
from cotejar.models.absent import NO_MODEL
from cotejar.records.readers.cascade import Cascade
from cotejar.records.readers.contract import Reader
from cotejar.records.readers.model import ModelReader
from cotejar.records.task import Task


def choose_readers(run: Gateway, task: Task, slots: asyncio.Semaphore | None = None) -> Cascade:
    """`slots` are for the texts that are with a language model at one time."""
    slots = slots or asyncio.Semaphore(run.concurrency)
    readers: list[Reader] = [task.reader.bound(task)] if task.reader else []
    if run.model.name != NO_MODEL:
        readers.append(ModelReader(run, task.for_models, None, slots))
    if task.escalate:
        readers.append(ModelReader(run, task.for_models, run.open_model(task.escalate), slots))
    if not readers:
        raise InputError("--model none leaves nobody to read the texts. Add --reader FILE, made by 'cotejar learn'.")
    return Cascade(readers)
