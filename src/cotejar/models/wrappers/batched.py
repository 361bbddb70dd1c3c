"""Requests that wait for a provider's batch instead of being sent.

A job runs in passes. A request that the ledger can't answer is gathered, and its text left for the next pass, by
which time the batch's replies are in the ledger as any others are.
"""

import asyncio
import io
import json
import logging
import re
import sqlite3
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import aiohttp

from cotejar.errors import BudgetExceeded, CotejarError, Deferred, InputError, ModelError, ModelUnavailable
from cotejar.ledger.entries import Batches
from cotejar.ledger.leases import is_alive
from cotejar.messages import joined, tr
from cotejar.model import Reply, Request, Usage
from cotejar.models.hosted.failures import NO_ROUTE, failure_in
from cotejar.models.hosted.model import FILTERED, HostedModel
from cotejar.models.hosted.protocols import MISSHAPEN, Feature
from cotejar.models.hosted.providers import Address
from cotejar.models.hosted.transport import Response, Transport
from cotejar.models.wrappers import retry
from cotejar.models.wrappers.base import Call
from cotejar.models.wrappers.ledgered import Ledgered

if TYPE_CHECKING:
    from cotejar.run import Run

T = TypeVar("T")
log = logging.getLogger(__name__)

SHARE_OF_PRICE = 0.5
MOST_BATCHES_FOR_A_REQUEST = 3
# One for the parameters, and one more if its reply shows that the model must be told to think less.
MOST_TRIALS = 2
FIRST_POLL, LONGEST_POLL = 0.5, 60.0
_ATTEMPTS = 6
_RESULTS_A_COMMIT = 500
_SECONDS_KEPT = 31 * 86_400  # neither provider keeps results for longer
_SECONDS_FOR_A_TRANSFER = 600
_CLOCK_SKEW = 300  # seconds, between this machine and the provider
# These take every parameter that is sent unasked.
_WITHOUT_REASONING = re.compile(r"openai:(ft:)?gpt-[34]|anthropic:claude-[a-z]+-4-[5-9]")


class Batcher:
    """The batches of one run. From its making on, requests wait for one, but for those to the fallback."""

    def __init__(self, run: "Run") -> None:
        if not run.entries:
            raise InputError(tr("This needs a ledger. Name a file with --ledger."))
        self.run, self.turn = run, asyncio.Lock()
        self.stopped_by: str | None = None
        self._models: list[Batched] = []
        for _, model in run.models:
            if isinstance(hosted := model.bare, HostedModel) and hosted.address.provider.name in _APIS:
                assert isinstance(model, Ledgered)
                model.batched = Batched(hosted, self)
                self._models.append(model.batched)
        if not self._models:
            raise InputError(tr("--provider-batch needs an openai: or anthropic: model."))

    def stop(self, cause: str) -> None:
        """Gather nothing more. `cause` is what pending texts are told."""
        self.stopped_by = self.stopped_by or cause

    async def advance(self, *, wait: bool) -> bool:
        """After a pass: send what was gathered, and collect what has ended. True if another pass can get further."""
        try:
            for model in self._models:
                await model.send_batch()
            # Also after a stop, since what is out has been paid for.
            if not (before := self._count_open()):
                return False
            async with self.run.deadline.kept():
                await self._collect(wait)
            if self._count_open() < before:
                return True
            self.stop(tr("The provider is still working on the batch."))
        except (ModelError, BudgetExceeded) as error:
            self.stop(str(error))
        return False

    def _count_open(self) -> int:
        return sum(len(model.awaited) for model in self._models)

    async def _collect(self, wait: bool) -> None:
        waiting = tr("Waiting for the provider, which has answered {n}. You can stop, and collect later.")
        pause, told = FIRST_POLL, None
        while True:
            done = sum([await model.collect(id) for model in self._models for id in list(model.awaited)])
            if not (wait and self._count_open()):
                return
            if done != told:
                log.warning(waiting.format(n=done))
            await asyncio.sleep(pause)
            pause, told = min(pause * 1.5, LONGEST_POLL), done


class Batched:
    """Its calls raise `Deferred`, but for the few that are sent at once to see what the model takes."""

    def __init__(self, hosted: HostedModel, batcher: Batcher) -> None:
        run = self._run = batcher.run
        assert run.entries
        assert run.calls
        self.name, self._hosted, self._batcher = hosted.name, hosted, batcher
        self._budget, self._retried = run.calls.budget, run.calls.retried(hosted)
        self._entries, self._batches = run.entries, Batches(run.entries)
        self._api = _APIS[hosted.address.provider.name](hosted.name, hosted.address)
        run.cleanup.push_async_callback(self._api.transport.aclose)
        # A refused parameter takes a day to learn of in a batch.
        is_tuned = hosted.tuning.reasoning_effort or hosted.tuning.extra_body
        self._trials_left = MOST_TRIALS if is_tuned or not _WITHOUT_REASONING.match(self.name) else 0
        # The next batch: each key's step and outline, their lines in the same order, and the most that they can use.
        self._gathered: dict[str, tuple[str, str]] = {}
        self._lines = run.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._claim = Usage()
        # The open batches that hold this run's requests, with what it set aside for those that it sent itself.
        self.awaited: dict[str, Usage | None] = {}
        self._failures: Counter[str] = Counter()
        self._errors: dict[str, ModelError] = {}  # for the later passes

    async def send(self, call: Call) -> Reply:
        if error := self._errors.get(call.key):
            raise type(error)(*error.args)
        async with self._batcher.turn:
            if id := self._batches.holding(call.key):
                self.awaited.setdefault(id)
            elif not self._batcher.stopped_by and call.key not in self._gathered:
                try:
                    if reply := await self._try_or_gather(call):
                        return reply
                except ModelError as error:
                    self._errors[call.key] = type(error)(*error.args)
                    raise
        raise Deferred(self._batcher.stopped_by or tr("The request waits for a batch."))

    async def _try_or_gather(self, call: Call) -> Reply | None:
        request = call.request
        plan, claim = self._hosted.plan_for(request), self._budget.claim(self._hosted, request)
        # With no room, a call would wait for what batches hold, and they wait for this turn.
        if self._trials_left and not self._hosted.is_proven(plan) and self._budget.has_room(claim):
            try:
                reply = await self._retried.send(call)
                self._trials_left -= 1
                return reply
            except ModelError as error:
                # Batches have a route and limits of their own, and may work all the same.
                if not isinstance(error, ModelUnavailable) and NO_ROUTE not in str(error):
                    raise
                self._trials_left = 0
        claim = replace(claim, cost=(claim.cost or 0) * SHARE_OF_PRICE)
        # What has no room beside the batches that are out goes in a later one.
        if not self._budget.has_room(claim):
            return None
        line = self._api.LINE % (call.key.encode(), self._hosted.protocol.write(request, plan))
        if len(self._gathered) >= self._api.MAX_REQUESTS or self._lines.tell() + len(line) > self._api.MAX_BYTES:
            await self.send_batch()
        if not self._batcher.stopped_by:
            self._lines.write(line)
            self._gathered[call.key] = call.step, _outline(request, plan.features)
            self._claim += claim
            self._budget.reserve(claim)
        return None

    async def send_batch(self) -> None:
        if not self._gathered:
            return
        id, own = self._batches.announce(self._hosted, self._gathered, fresh=self._run.settings.fresh)
        self.awaited[id], provider_id, tries = self._claim, None, 0

        async def create() -> str:
            nonlocal tries
            tries += 1
            # An attempt whose answer was lost may have started it.
            if tries > 1 and (batch := self._batches.get(id)) and (found := await self._find(batch)):
                return found
            self._lines.seek(0)
            lines = zip(self._gathered, self._lines, strict=True)
            return await self._api.create((line for key, line in lines if key in own), id)

        try:
            if own:  # or else other runs have taken them all meanwhile, and `collect` closes the batch
                provider_id = await self._patiently(create)
                message = tr("Sent batch {id} to {model}, with {n} requests.")
                log.warning(message.format(id=provider_id, model=self.name, n=len(own)))
        except ModelError as error:
            self._batcher.stop(str(error))
            del self.awaited[id]
            if tries == 1 and not isinstance(error, ModelUnavailable):
                self._batches.close(id)
        finally:
            self._batches.sent(id, provider_id)
            self._gathered, self._claim = {}, Usage()
            self._lines.seek(0)
            self._lines.truncate()

    async def collect(self, id: str) -> int:
        """Store a batch's replies if it has ended. If not, how many of its requests are answered."""
        if (done := await self._patiently(lambda: self._look_at(id))) is not None:
            return done
        self._batches.close(id)
        if claim := self.awaited.pop(id):
            self._budget.settle(claim, Usage())
        return 0

    async def _look_at(self, id: str) -> int | None:
        """None once nothing more can come of it."""
        if (batch := self._batches.get(id)) is None or not batch["size"]:
            return None
        if (provider_id := batch["provider_id"]) is None:
            if is_alive(batch["owner"]):  # another run is sending it
                return 0
            if (provider_id := await self._find(batch)) is None:
                return None
            self._batches.sent(id, provider_id)
        try:
            progress = await self._api.progress(provider_id)
            if not progress.has_ended:
                return progress.done
            await self._download(id, provider_id, progress.refusal)
        except NoSuchBatch as error:
            if time.time() - batch["created"] < _SECONDS_KEPT:
                advice = tr("Use the key that sent {id}, or give it up: cotejar runs forget {run}.")
                raise ModelError(joined(" ", [str(error), advice.format(id=provider_id, run=batch["run"])])) from None
        return None

    async def _find(self, batch: sqlite3.Row) -> str | None:
        known = self._batches.provider_ids()
        candidates = self._api.find(batch["id"], batch["created"], batch["size"])
        return await anext((id async for id in candidates if id not in known), None)

    async def _download(self, id: str, provider_id: str, refusal: str | None) -> None:
        results: list[tuple[str, Response]] = []
        async for result in self._api.results(provider_id):
            results.append(result)
            if len(results) >= _RESULTS_A_COMMIT:
                self._store(id, results)
                results = []
        self._store(id, results)
        error: ModelError = ModelUnavailable(tr("The batch {id} expired or was cancelled.", id=provider_id))
        if refusal:
            message = tr("{model} refused the batch {id} ({reason}).", model=self.name, id=provider_id, reason=refusal)
            error = ModelError(message)
        for key in self._batches.keys(id):
            self._failed(key, error)

    def _store(self, id: str, results: list[tuple[str, Response]]) -> None:
        with self._entries.writing() as connection:
            for key, response in results:
                if (taken := self._batches.take(connection, id, key)) is None:
                    continue
                try:
                    reply = self._reply_in(response, taken[1])
                except ModelError as error:
                    self._failed(key, error)
                    continue
                self._entries.insert_reply(connection, key, reply, model=self.name, step=taken[0])
                self._run.add_usage(self.name, reply.usage)
                if self.awaited[id]:
                    self._budget.settle(Usage(), reply.usage)

    def _reply_in(self, response: Response, outline: dict[str, Any]) -> Reply:
        features = [Feature[name] for name in outline.pop("options")]
        request = Request((), **outline)
        if (failure := failure_in(response, request)) is None:
            reply = self._hosted.reply_in(response.body, request)
            cost = reply.usage.cost and reply.usage.cost * SHARE_OF_PRICE
            return replace(reply, usage=replace(reply.usage, cost=cost))
        if failure.filtered:
            return FILTERED
        if blamed := failure.blames(features):
            self._hosted.refuse(blamed)
            raise ModelUnavailable(tr("{name} refused a parameter of the request.", name=self.name))
        raise failure.error(self.name, self._hosted.address, request)

    def _failed(self, key: str, error: ModelError) -> None:
        self._run.failed_calls += 1
        self._failures[key] += 1
        if not isinstance(error, ModelUnavailable) or self._failures[key] >= MOST_BATCHES_FOR_A_REQUEST:
            self._errors[key] = error.with_traceback(None)

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        for failures in range(1, _ATTEMPTS + 1):
            try:
                return await attempt()
            except ModelUnavailable as unavailable:
                error = unavailable
            except CotejarError:
                raise
            except MISSHAPEN:
                error = self._api.unusable()
            if failures < _ATTEMPTS:
                await asyncio.sleep(min(max(error.retry_after or 0, retry.pause(failures)), retry.LONGEST_RETRY_AFTER))
        raise error


def _outline(request: Request, features: frozenset[Feature]) -> str:
    """What it takes to read the request's result. It is stored, so it holds no text."""
    outline = {
        "max_output_tokens": request.max_output_tokens,
        "wants_json": bool(request.schema or request.wants_json),
        "prefill": "…" if request.prefill else "",
        "logprobs": request.logprobs,
        "options": [feature.name for feature in features],
    }
    return json.dumps(outline)


class NoSuchBatch(ModelError):
    """The provider doesn't know the batch: it is too old, or of another account."""


class Progress(NamedTuple):
    has_ended: bool
    done: int
    refusal: str | None = None  # why none of its requests was run


class BatchApi(ABC):
    """A provider's routes for batches. A request's id there is its key in the ledger.

    Each method makes one attempt, and raises one of `MISSHAPEN` for an answer of another shape.
    """

    MAX_REQUESTS: ClassVar[int]
    MAX_BYTES: ClassVar[int]
    LINE: ClassVar[bytes]  # of a request, given its key and its body

    def __init__(self, name: str, address: Address) -> None:
        self._name, self._address = name, address
        self.transport = Transport(address, _SECONDS_FOR_A_TRANSFER)

    @abstractmethod
    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        """Start a batch, and return its id."""

    @abstractmethod
    def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        """The batches that `create` may have started though its answer was lost, newest first."""

    @abstractmethod
    async def progress(self, id: str) -> Progress: ...

    @abstractmethod
    def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        """In any order. A request that expired or was cancelled has none."""

    def unusable(self) -> ModelUnavailable:
        return ModelUnavailable(tr("{url} gave no usable answer about a batch.", url=self._address.url))

    async def _fetch(self, route: str, content: Any = None, **options: Any) -> Any:
        response, request = await self.transport.send(route, content, **options), Request((), 1)
        if response.status == 200:
            return response.body
        if response.status == 404:
            raise NoSuchBatch(tr("{url} has no such batch, or no batch API.", url=self._address.url))
        failure = failure_in(response, request)
        raise failure.error(self._name, self._address, request) if failure else self.unusable()

    async def _listed(self, route: str, cursor: str) -> AsyncIterator[Any]:
        query = {"limit": "100"}
        while (page := await self._fetch(route, query=query))["data"]:
            for batch in page["data"]:
                yield batch
            if not page.get("has_more"):
                return
            query[cursor] = page["data"][-1]["id"]

    async def _lines(self, route: str) -> AsyncIterator[Any]:
        rest = b""
        async for piece in await self._fetch(route, stream="*"):
            *lines, rest = (rest + piece).split(b"\n")
            for line in filter(bytes.strip, lines):
                yield json.loads(line)
        if rest.strip():
            yield json.loads(rest)


class AnthropicBatches(BatchApi):
    MAX_REQUESTS, MAX_BYTES = 100_000, 255_000_000
    LINE = b'{"custom_id": "%b", "params": %b}\n'
    _ROUTE = "/v1/messages/batches"

    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        content = io.BytesIO(b'{"requests":[%b]}' % b",".join(line.rstrip() for line in lines))
        return str((await self._fetch(self._ROUTE, content))["id"])

    async def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        """A batch takes no tag, so it is known by its time and size. Results of a wrong one would match no key."""
        async for batch in self._listed(self._ROUTE, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since - _CLOCK_SKEW:
                return
            if sum(batch["request_counts"].values()) == count:
                yield batch["id"]

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(f"{self._ROUTE}/{id}")
        ended = sum(count for state, count in batch["request_counts"].items() if state != "processing")
        return Progress(batch["processing_status"] == "ended", ended)

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        async for line in self._lines(f"{self._ROUTE}/{id}/results"):
            # An error names its type, and is read as any that comes inside an HTTP 200.
            if body := line["result"].get("message") or line["result"].get("error"):
                yield line["custom_id"], Response(200, {}, body)


class OpenAiBatches(BatchApi):
    """A file of requests in, and files of results and errors out."""

    MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000
    LINE = b'{"custom_id": "%b", "method": "POST", "url": "/v1/chat/completions", "body": %b}\n'

    async def create(self, lines: Iterable[bytes], tag: str) -> str:
        content, form = io.BytesIO(), aiohttp.FormData({"purpose": "batch"})
        content.writelines(lines)
        content.seek(0)
        form.add_field("file", content, filename="cotejar.jsonl")
        order = {
            "input_file_id": (await self._fetch("/files", form))["id"],
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "metadata": {"cotejar": tag},
        }
        return str((await self._fetch("/batches", json.dumps(order).encode()))["id"])

    async def find(self, tag: str, since: float, count: int) -> AsyncIterator[str]:
        async for batch in self._listed("/batches", "after"):
            if (batch.get("metadata") or {}).get("cotejar") == tag:
                yield batch["id"]
            if batch["created_at"] < since - _CLOCK_SKEW:
                return

    async def progress(self, id: str) -> Progress:
        batch = await self._fetch(f"/batches/{id}")
        counts, errors = batch.get("request_counts") or {}, (batch.get("errors") or {}).get("data") or []
        # Only the code: the message may quote a request.
        code = next((one["code"] for one in errors if re.fullmatch(r"[a-z_]{1,60}", one.get("code") or "")), None)
        return Progress(
            batch["status"] in ("completed", "failed", "expired", "cancelled"),
            counts.get("completed", 0) + counts.get("failed", 0),
            (code or tr("no reason given")) if batch["status"] == "failed" else None,
        )

    async def results(self, id: str) -> AsyncIterator[tuple[str, Response]]:
        batch = await self._fetch(f"/batches/{id}")
        for file in filter(None, [batch.get("output_file_id"), batch.get("error_file_id")]):
            async for line in self._lines(f"/files/{file}/content"):
                if response := line.get("response"):
                    yield line.get("custom_id") or "", Response(response["status_code"], {}, response.get("body"))


_APIS: dict[str, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}
