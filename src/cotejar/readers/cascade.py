"""Which readers a task gets. Each is given what the one before could not settle, so the cheapest comes first."""

import asyncio

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import Model
from cotejar.models.registry import NO_MODEL
from cotejar.readers.base import BaseReader
from cotejar.readers.einvoice import ElectronicOnly
from cotejar.readers.model import ModelReader
from cotejar.task import Task


def readers_for(task: Task, model: Model, stronger: Model | None = None) -> list[BaseReader]:
    readers: list[BaseReader] = [task.reader.bound(task)] if task.reader else []
    models = [one for one in (model, stronger) if one and one.name != NO_MODEL]
    slots = asyncio.Semaphore(models[0].concurrency) if models else None
    for one in models:
        readers.append(reader := model_reader(task.for_models, one))
        reader.slots = slots or reader.slots
        if one.fallback:
            reader.fallback = model_reader(task.for_models, one.fallback)
    if not readers and task.schema.is_invoice:
        return [ElectronicOnly(task)]
    if not readers:
        raise InputError(
            tr("--model none leaves nobody to read the texts. Add --reader FILE, made by 'cotejar learn'.")
        )
    return readers


def model_reader(task: Task, model: Model) -> ModelReader:
    """The embedded model is too small to be left to write JSON, so it fills in a form wherever the schema has one."""
    # A run with a learnt reader alone is spared loading these.
    from cotejar.readers.chat.reader import ChatReader, EmbeddedChatReader
    from cotejar.readers.form.reader import FormReader, has_form

    if not model.traits.embedded:
        return ChatReader(task, model)
    return FormReader(task, model) if has_form(task) else EmbeddedChatReader(task, model)
