"""A client for `cotejar serve`."""

import base64
import json
import logging
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic.alias_generators import to_camel

from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.models.hosted.transport import is_this_machine
from cotejar.options import FilePath
from cotejar.outputs.tables.formats import write_document
from cotejar.util.token import CHALLENGE_HEADER, PROOF_HEADER, kept_token, proof

log = logging.getLogger(__name__)

T = TypeVar("T", "Completion", "Job")
Json = dict[str, Any]

_LONGEST_IN_AN_ADDRESS = 4000
_ROWS_A_PAGE = 500


class ServiceError(CotejarError):
    """The service refused a request, could not answer it, or could not be reached; then `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Completion:
    complete_json: Any = field(repr=False)
    complete_text: str = field(repr=False)
    method: Literal["none", "closed", "continued"]
    partial: bool  # true for anything closed, since the model may have had more to say
    dropped: Json | None = field(repr=False)
    open: list[Json] = field(repr=False)
    fallback: bool
    recorded: bool
    proven: bool = True  # false when a join rests on the grammar alone


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    kind: Literal["extract", "code", "plan"]
    status: Literal["held", "queued", "running", "done", "failed", "cancelled"]
    error: str | None = field(repr=False)
    done: int
    total: int | None
    result: Json | None = field(repr=False)
    warnings: list[str] = field(repr=False)
    calls: int
    cost: float | None


class Client:
    """`options` are a route's other fields, with underscores: `model_type`, `max_calls`, `text_column` and so on."""

    def __init__(self, url: str = "http://127.0.0.1:8000", *, token: str | None = None, timeout: float = 600) -> None:
        """With no `token`, it finds that of your own service on this machine."""
        headers = _bearing(token)
        self._finds_token = not token and is_this_machine(url)
        self._http = httpx2.Client(base_url=url, headers=headers, timeout=timeout, trust_env=not is_this_machine(url))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def is_incomplete(self, text: str) -> bool:
        """Whether the text is JSON that was cut. Malformed JSON is not."""
        if len(text) <= _LONGEST_IN_AN_ADDRESS:
            return bool(self._send("GET", "/api/continuation", params={"json": text}).json()["isIncomplete"])
        from cotejar.jsoncut.unwrap import check_json

        return check_json(text).status == "truncated"

    def attempt_repair(self, text: str, **options: Any) -> Completion:
        """Close cut JSON with no model, keeping the values that were whole."""
        return self.continue_generation(text, strategy="close", **options)

    def continue_generation(self, text: str, *, strategy: str = "continue", **options: Any) -> Completion:
        """Have the model write the rest of cut JSON."""
        return _typed(Completion, self._post("continuation", incomplete_json=text, strategy=strategy, **options))

    def conversation(self, messages: str | Sequence[Mapping[str, str]], **options: Any) -> Json:
        """The reply's `content`, and its `json` if it has any."""
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self._post("conversation", messages=turns, **options)

    def segments(self, content: str, **options: Any) -> list[Json]:
        return list(self._post("segments", content=content, **options)["segments"])

    def extract(self, texts: Iterable[str | Json] = (), *, files: Iterable[FilePath] = (), **options: Any) -> Job:
        """Start a job. Say what to extract with `fields` or `schema`, or name a `task` that the service has kept.

        `catalogue` maps fields to files. `reader` is a file, or True for one learnt from the task's labels.
        """
        return _typed(Job, self._post("extract", texts=texts, files=files, **options))

    def learn(self, labels: Iterable[Json] = (), *, files: Iterable[FilePath] = (), **options: Any) -> Json:
        """Add labels to a `task`, and have its reader learnt. The reply's `meter` says how well it does."""
        return self._post("learn", labels=list(labels), files=files, **options)

    def fill(
        self, sheet: FilePath, output: FilePath | None = None, *, documents: Iterable[FilePath] = (), **options: Any
    ) -> Json:
        """Finish a half-filled sheet, by default as NAME.filled.EXT. `documents` are the files that it names."""
        answer = self._post("fill", files=[sheet, *documents], **options)
        path = Path(output or Path(sheet).with_name(Path(answer["file"]["name"]).name))
        if path.suffix.lower() != Path(answer["file"]["name"]).suffix.lower():
            raise InputError(tr("The output must be of the kind that {name} is.", name=answer["file"]["name"]))
        write_document(path, base64.b64decode(answer["file"]["base64"]))
        return dict(answer["result"], output=str(path))

    def suggest(self, texts: Iterable[str] = (), *, files: Iterable[FilePath] = (), **options: Any) -> str:
        """Fields for a sample of the texts, as `fields` takes them."""
        return str(self._post("suggest", texts=texts, files=files, **options)["fields"])

    def tasks(self) -> list[Json]:
        return list(self._send("GET", "/api/tasks").json()["tasks"])

    def save_reader(self, task: str, path: FilePath) -> None:
        write_document(Path(path), self._send("GET", "/api/task/reader", params={"name": task}).content)

    def code(
        self, instructions: str, *, files: Iterable[FilePath] = (), checks: Iterable[FilePath] = (), **options: Any
    ) -> Job:
        return _typed(Job, self._post("code", instructions=instructions, files=files, checks=checks, **options))

    def plan(self, mission: str, **options: Any) -> Job:
        return _typed(Job, self._post("plan", mission=mission, **options))

    def job(self, job: Job | str, *, wait: float = 0) -> Job:
        """As it is now, or after up to `wait` seconds (60 at most) if it is still at work."""
        return _typed(Job, self._send("GET", _route(job), params={"wait": wait}).json())

    def wait(self, job: Job | str) -> Job:
        """Until it has ended. Look at its `status`: one that failed raises nothing, and can be resumed."""
        while (now := self.job(job, wait=10)).status in ("queued", "running"):
            pass
        return now

    def cancel(self, job: Job | str) -> Job:
        return _typed(Job, self._send("POST", f"{_route(job)}/cancel").json())

    def resume(self, job: Job | str) -> Job:
        return _typed(Job, self._send("POST", f"{_route(job)}/resume").json())

    def rows(
        self, job: Job | str, status: Literal["saved", "rejected", "pending"] | None = None, **search: Any
    ) -> Iterator[Json]:
        """The texts of an extraction that has ended, each with its `records` and `rejections`.

        `search` is any of `q`, `field`, `reason`, `doubted` and `confidence_under`.
        """
        query: Json = _named(search) | {"limit": _ROWS_A_PAGE} | ({"status": status} if status else {})
        while page := self._send("GET", f"{_route(job)}/rows", params=query).json()["rows"]:
            yield from page
            query["after"] = page[-1]["position"]

    def download(
        self,
        job: Job | str,
        path: FilePath,
        *,
        table: Literal["records", "rejects"] = "records",
        append: bool = False,
        let_in: bool = False,
        **options: Any,
    ) -> None:
        """Save an extraction's table, in the format of the path's ending. `append` keeps the records that it holds.

        It leaves out, with a warning, those that the file may hold already, unless `let_in`.
        `options` are any of `evidence`, `with_text`, `rows_from` and `spanish_csv`.
        """
        if append and table != "records":
            raise InputError(tr("Only the records can be appended."))
        query = _named(options) | {"format": Path(path).suffix.lower()[1:], "table": table, "keyed": append}
        earlier = {"json": {"files": _uploads(path)}} if append and Path(path).exists() else {}
        query |= {"letIn": let_in} if earlier else {}
        response = self._send("POST" if earlier else "GET", f"{_route(job)}/download", params=query, **earlier)
        write_document(Path(path), response.content)
        for warning in json.loads(response.headers.get("X-Cotejar-Warnings", "[]")):
            log.warning(warning)

    def let_in(self, job: Job | str, position: int) -> Json:
        """Say that the text of a row that is held as a `duplicate` is another one. The job then reads it."""
        return dict(self._send("POST", f"{_route(job)}/rows/{position:d}/let-in").json())

    def file(self, job: Job | str, name: str) -> bytes:
        """One that a code job made; `job.result["files"]` names them."""
        return self._send("GET", f"{_route(job)}/files/{quote(name)}").content

    def _post(self, route: str, **body: Any) -> Json:
        """The files that the body names are sent in place of their paths."""
        body |= {name: _uploads(body[name]) for name in ("files", "checks") if name in body}
        if "texts" in body:
            body["texts"] = [body["texts"]] if isinstance(body["texts"], str) else list(body["texts"])
        if catalogue := body.get("catalogue"):
            body["catalogue"] = dict(zip(catalogue, _uploads(catalogue.values()), strict=True))
        if isinstance(body.get("reader"), str | os.PathLike):
            [body["reader"]] = _uploads(body["reader"])
        if body.get("model") == "none":
            body["model_type"] = body.pop("model")
        answer: Json = self._send("POST", f"/api/{route}", json=_named(body)).json()
        if answer.get("success") is False:
            raise ServiceError(answer["error"], 200)
        return answer

    def _send(self, method: str, route: str, **request: Any) -> httpx2.Response:
        try:
            headers = _bearing(self._own_token()) if self._finds_token else {}
            response = self._http.request(method, route, headers=headers, **request)
        except httpx2.HTTPError as error:
            raise ServiceError(tr("The service can't be reached ({kind}).", kind=type(error).__name__)) from None
        if response.is_success:
            return response
        told = response.json() if response.headers.get("content-type") == "application/json" else {}
        status = response.status_code
        raise ServiceError(told.get("error") or tr("The service answered {status}.", status=status), status)

    def _own_token(self) -> str | None:
        """Only one that the service proves it has. Any user can take a free port, so this is asked every time."""
        if not (tokens := [*filter(None, [os.environ.get("COTEJAR_TOKEN"), kept_token()])]):
            return None
        challenge = secrets.token_hex(16)
        with self._http.stream("GET", "/api/service", headers={CHALLENGE_HEADER: challenge}) as response:
            address = response.extensions["network_stream"].get_extra_info("server_addr")
            response.read()
        given = response.headers.get(PROOF_HEADER)
        return next((token for token in tokens if given == proof(token, challenge, address)), None)


def _bearing(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def _typed(kind: type[T], answer: Json) -> T:
    return kind(**{each.name: answer[key] for each in fields(kind) if (key := to_camel(each.name)) in answer})


def _named(options: Mapping[str, Any]) -> Json:
    return {to_camel(name): value for name, value in options.items()}


def _route(job: Job | str) -> str:
    return f"/api/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"


def _uploads(files: Iterable[FilePath] | FilePath) -> list[Json]:
    paths = map(Path, [files] if isinstance(files, str | os.PathLike) else files)
    try:
        return [{"name": path.name, "base64": base64.b64encode(path.read_bytes()).decode()} for path in paths]
    except OSError as error:
        raise InputError(tr("Can't read {name}: {cause}.", name=error.filename, cause=error.strerror)) from None
