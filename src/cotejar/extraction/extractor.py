"""One text at a time, from any thread or event loop of a long-lived program.

An extractor keeps one run and one pipeline open on the process's resident loop, and its callers hand their texts to it.
"""

import asyncio
import time
import weakref
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, Unpack, cast, overload

from cotejar.errors import CotejarError, DeadlinePassed, InputError
from cotejar.evaluation.api import raise_mistake
from cotejar.extraction.api import PlainSchema
from cotejar.extraction.job import Engine, ExtractionJob, Tally, hints_to_derive
from cotejar.extraction.stream import SLOW_READ_SECONDS, stream
from cotejar.extraction.summary import Summary
from cotejar.inputs.objects import OneText, Texts, given_text, given_texts
from cotejar.messages import joined, tr
from cotejar.model import is_urgent
from cotejar.models.registry import NO_MODEL, Opener, Pool
from cotejar.models.telemetry import run_span
from cotejar.options import ExtractOptions, Settings
from cotejar.outcome import Objection, Outcome, Reason
from cotejar.outputs.unique import Unique
from cotejar.pipeline import Pipeline, open_pipeline
from cotejar.run import Run
from cotejar.schema.loading import SchemaSource
from cotejar.text.message import Text
from cotejar.text.notation import with_notation
from cotejar.util.loops import Deadline, Resident

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T")
M = TypeVar("M", bound="BaseModel")
Work = Future[list[Outcome[Any]]]

# How far a stream may read ahead, so that one slow call doesn't idle the others.
_AHEAD_PER_CALL = 4


class Rejected(CotejarError):
    """The text gave no record that passed the checks or, with `many`, one that did not.

    Attributes:
        reason: Why, such as "no_record" or "not_in_source".
        field: The field at fault, if it is one.
        detail: The cause in words. It may quote the text, which the error's own message never does.
        draft: The record as it was read, if there was one.
        objections: All that spoke against the draft.
        outcome: The text's whole `Outcome`, with its other rejections and any records that passed.
    """

    def __init__(self, message: str, outcome: Outcome[Any]) -> None:
        super().__init__(message)
        first = outcome.rejections[0]
        self.reason: Reason = first.reason
        self.field: str | None = first.field
        self.detail: str = first.detail
        self.draft: dict[str, Any] | None = first.draft
        self.objections: tuple[Objection, ...] = first.objections
        self.outcome = outcome

    def __reduce__(self) -> tuple[Any, ...]:
        return Rejected, (*self.args, self.outcome)


class Extractor(Generic[T]):
    """Turns one text at a time into a checked record. Make it once, and share it between threads and tasks.

        read = cotejar.Extractor(Order, model="openai:gpt-6-luna", api_key=key, ledger=False)
        order = read("Send 4 pencils, please.")

    It takes the schema and the options of `extract`. `concurrency`, `rpm` and budgets such as `max_cost` hold for all
    its calls in one process together, and `deadline` for each text. It need not be closed, and works after a fork.
    """

    @overload
    def __init__(self: "Extractor[list[M]]", schema: type[M], *, many: Literal[True], **options: Any) -> None: ...
    @overload
    def __init__(self: "Extractor[M]", schema: type[M], **options: Unpack[ExtractOptions]) -> None: ...
    @overload
    def __init__(self: "Extractor[Any]", schema: PlainSchema = None, **options: Unpack[ExtractOptions]) -> None: ...
    def __init__(self, schema: "SchemaSource | None" = None, **options: Any) -> None:
        self._job = job = ExtractionJob(schema, cast(ExtractOptions, options))
        if job.learns or job.engine != Engine():
            raise InputError(tr("learn, engine and provider_batch are for a whole pile. Pass them to extract."))
        self._settings = Settings.of(job.options)
        opener = Opener(self._settings, Pool())  # to refuse now what the first text's run would
        for spec in (self._settings.model, self._settings.fallback, job.task.escalate):
            opener.open(spec or NO_MODEL)
        self._most_ahead = _AHEAD_PER_CALL * self._settings.concurrency
        self._numbers = count(1)
        self._is_closed = False
        # One for this process, and any that it has inherited.
        self._sessions: dict[Resident, _Session] = {}
        weakref.finalize(self, _close, self._sessions).atexit = False

    def __call__(self, text: OneText) -> T:
        """The text's record or, with `many`, the list of them.

        Args:
            text: A string, a `Text`, or a mapping with a "text" and perhaps an "id" and a "reference_date".

        Raises:
            Rejected: The text holds no record, or a record did not pass the checks.
            ModelError: The model can't answer. An outage is given up after about four seconds.
            BudgetExceeded: The budget is spent, or the `deadline` has passed.
        """
        return self._value(*Resident.current().wait(self._submit_one(text)))

    async def acall(self, text: OneText) -> T:
        """A call for async code, on any event loop. If it is cancelled, a reply that is on its way is still stored."""
        return self._value(*await asyncio.wrap_future(self._submit_one(text)))

    def stream(self, texts: Texts) -> Generator[Outcome[Any]]:
        """An `Outcome` for each text, in order and as they come. The iterable is read as it is needed, in this thread.

        Rejected and pending texts are outcomes too. A wrong key or a stale recording raises.
        """
        given, works = given_texts(texts, self._job.day), deque[Work]()
        unique = Unique(self._job.task.schema)
        # Nothing can be yielded while an iterator waits for its next text, so reading ahead has to be earned.
        ahead = self._most_ahead if isinstance(texts, Sized) else 0
        failure: Exception | None = None
        try:
            while True:
                began = time.monotonic()
                pack: list[Text] = []
                try:
                    pack.extend(islice(given, self._job.task.pack))
                except Exception as error:
                    failure = error  # raised in its turn, after the texts that came before
                is_slow, is_last = time.monotonic() - began > SLOW_READ_SECONDS, bool(failure) or not pack
                ahead = 0 if is_slow or is_last else ahead
                works += [self._submit(pack)] if pack else []
                while works and (len(works) > ahead or works[0].done()):
                    yield from map(unique, _unless_mistaken(Resident.current().wait(works.popleft())))
                if is_last:
                    break
                ahead = min(ahead + 1, self._most_ahead)
        finally:
            for work in works:
                work.cancel()
        if failure:
            raise failure

    async def astream(self, texts: Texts | AsyncIterable[OneText | None]) -> AsyncGenerator[Outcome[Any]]:
        """`stream` for async code. It also takes an async iterable, and yields while that waits for its next text."""
        works, room = asyncio.Queue[Work | None](), asyncio.Semaphore(self._most_ahead)
        unique = Unique(self._job.task.schema)

        async def feed() -> None:
            pack: list[Text] = []
            try:
                async for text in self._each(texts):
                    pack.append(text)
                    if len(pack) == self._job.task.pack:
                        await room.acquire()
                        whole, pack = pack, []
                        works.put_nowait(self._submit(whole))
                if pack:
                    works.put_nowait(self._submit(pack))
            finally:
                works.put_nowait(None)

        feeding = asyncio.create_task(feed())
        try:
            while work := await works.get():
                for outcome in _unless_mistaken(await asyncio.wrap_future(work)):
                    yield unique(outcome)
                room.release()
            await feeding
        finally:
            feeding.cancel()
            while not works.empty():
                if work := works.get_nowait():
                    work.cancel()
            await asyncio.gather(feeding, return_exceptions=True)

    @property
    def summary(self) -> Summary:
        """The counts of its texts so far in this process, and what they cost."""
        return self._session().summary

    def close(self) -> None:
        """Wait for the texts that are under way, and free its connections and models. It then takes no more."""
        self._is_closed = True
        for work in _close(self._sessions):
            Resident.current().wait(work)

    async def aclose(self) -> None:
        """`close` for async code."""
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<Extractor of {', '.join(self._job.task.schema.fields)}>"

    def _session(self) -> "_Session":
        resident = Resident.current()
        return self._sessions.get(resident) or self._sessions.setdefault(resident, _Session(self._job, resident))

    def _submit(self, texts: Sequence[Text], *, urgent: bool = False) -> Work:
        if self._is_closed:
            raise InputError(tr("The Extractor is closed."))
        session = self._session()
        return session.resident.submit(session.settle(texts, urgent=urgent))

    def _submit_one(self, text: OneText) -> Work:
        return self._submit([given_text(text, next(self._numbers), self._job.day)], urgent=True)

    async def _each(self, texts: Texts | AsyncIterable[OneText | None]) -> AsyncIterator[Text]:
        if isinstance(texts, AsyncIterable):
            numbers = count(1)
            async for given in texts:
                yield given_text(given, next(numbers), self._job.day)
        else:
            for text in given_texts(texts, self._job.day):
                yield text

    def _value(self, outcome: Outcome[Any]) -> T:
        task = self._job.task
        if outcome.error:
            raise outcome.error
        if outcome.rejections:
            first = outcome.rejections[0]
            why = (
                tr("The text was rejected: {reason} in {field}.")
                if first.field
                else tr("The text was rejected: {reason}.")
            )
            hints = hints_to_derive(first, task.schema).values()
            raise Rejected(
                joined(" ", [why.format(reason=first.reason, field=first.field), *islice(hints, 1)]), outcome
            )
        values = [record.value for record in outcome.records]
        return cast(T, values if task.many else values[0])


def _unless_mistaken(outcomes: Iterable[Outcome[Any]]) -> Iterator[Outcome[Any]]:
    for outcome in outcomes:
        raise_mistake([outcome])
        yield outcome


def _close(sessions: "dict[Resident, _Session]") -> list[Future[None]]:
    own = (session for resident, session in [*sessions.items()] if not resident.loop.is_closed())
    return [session.resident.submit(session.close()) for session in own]


class _Session:
    """An extractor in one process. Its methods run on the resident loop, and the first text opens its run."""

    def __init__(self, job: ExtractionJob, resident: Resident) -> None:
        self.resident = resident
        self.summary = Summary()
        self._job = job
        self._settings = Settings.of(job.options)
        # It holds for each text, and not for the run.
        self._seconds, self._settings.deadline = self._settings.deadline, None
        self._run: Run | None = None
        self._pipeline: Pipeline | None = None
        self._preparing = asyncio.Lock()
        self._under_way: set[asyncio.Task[Any]] = set()

    async def settle(self, texts: Sequence[Text], *, urgent: bool) -> list[Outcome[Any]]:
        self._under_way.add(task := cast("asyncio.Task[Any]", asyncio.current_task()))
        task.add_done_callback(self._under_way.discard)
        if (run := self._run or self._open()).calls:
            run.calls.resume()
        pipeline = self._pipeline or await self._prepare(run)
        is_urgent.set(urgent)
        answers = pipeline.answers = pipeline.answers and pipeline.answers.refreshed()
        try:
            with run_span("extract", run.id):
                async with Deadline(self._seconds).kept():
                    outcomes = await self._read(pipeline, texts)
        except DeadlinePassed as error:
            outcomes = [Outcome(text, pending=str(error), error=error) for text in texts]
        outcomes = [answers.applied_to(outcome) for outcome in outcomes] if answers else outcomes
        for outcome in outcomes:
            self._tally.add(outcome)
        self.summary.seconds = run.seconds
        return outcomes

    async def close(self) -> None:
        if self._under_way:
            await asyncio.wait(self._under_way)
        if self._run and self._run.close in self.resident.at_exit:
            await self._run.close()

    def _open(self) -> Run:
        run = self._run = Run("extract", self._settings)
        self.summary.run, self.summary.usage_by_model = run.id, run.usage_by_model
        self.resident.at_exit.add(run.close)
        run.cleanup.callback(self.resident.at_exit.discard, run.close)
        if run.entries:
            self.resident.before_fork.add(release := run.entries.database.release)
            run.cleanup.callback(self.resident.before_fork.discard, release)
        return run

    async def _prepare(self, run: Run) -> Pipeline:
        async with self._preparing:
            if self._pipeline is None:
                task, answers = await self._job.prepare(run, self.summary)
                self._tally = Tally(run, task, self.summary)
                self._pipeline = run.cleanup.enter_context(open_pipeline(run, task))
                self._pipeline.recall_from(run, answers)
            return self._pipeline

    async def _read(self, pipeline: Pipeline, texts: Sequence[Text]) -> list[Outcome[Any]]:
        """Each text is a pile of its own: one caller's way of writing dates says nothing of another's."""
        texts = [text for one in texts for text in with_notation([one], pipeline.task.notation)]
        if len(texts) == 1:
            return [pipeline.known(texts[0]) or await pipeline.settle(texts[0])]
        return [outcome async for outcome in stream(pipeline, texts, self._settings.concurrency)]
