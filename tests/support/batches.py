"""OpenAI's and Anthropic's batch APIs over the scripted model. Every body is validated by the SDKs' own types."""

import email
import json
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from openai.types import Batch, FileObject
from openai.types.chat import ChatCompletion

from tests.support.scripted import Handler, Hangup, Raw, Received, ScriptedServer

# As a step of the script: the request is not run before its batch expires.
EXPIRED = Raw("expired")
_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error"}


@dataclass
class Held:
    id: str
    requests: dict
    metadata: dict | None = None
    results: list | None = None
    created: float = 0


class BatchServer(ScriptedServer):
    def __init__(self):
        super().__init__(_BatchHandler)
        self.batches, self.files = {}, {}
        self.is_holding = False  # batches stay in progress
        self.refusal = None  # the code for which OpenAI fails whole batches
        self.lost_answers = 0  # so many batches are started with no answer to the caller
        self.lists = True  # whether the key may list batches
        self.odd_answers = []  # the bodies that the next questions about a batch get

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches.values()]

    def start(self, requests, metadata=None):
        batch = Held(f"batch_{len(self.batches)}", dict(requests), metadata, created=time.time())
        assert len(batch.requests) == len(requests), "a custom_id came twice"
        self.batches[batch.id] = batch
        self.lost_answers -= 1
        return batch if self.lost_answers < 0 else None

    def looked_at(self, id, route):
        batch = self.batches[id]
        if batch.results is None and not self.is_holding:
            asked = [] if self.refusal else batch.requests.items()
            batch.results = [(key, self.answer(Received(route, {}, body))) for key, body in asked]
            random.Random(0).shuffle(batch.results)
            # One twice, and one that nobody asked for.
            batch.results += [(key, raw) for own, raw in batch.results[:1] for key in (own, "other")]
        return batch


def _checked(kind, **fields):
    return kind.model_validate(fields).model_dump(mode="json", exclude_unset=True)


def _lines(values):
    return Raw("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values))


class _BatchHandler(Handler):
    do_GET = Handler.do_POST

    def answer(self, headers, sent):
        server, parts = self.server.scripted, self.path.partition("?")[0].split("/")[2:]
        server.last_headers = headers
        if parts[-1] in ("completions", "messages"):
            return super().answer(headers, sent)
        if self.command == "GET" and server.odd_answers:
            return Raw(server.odd_answers.pop(0))
        if self.command == "GET" and parts[-1] == "batches":
            if not server.lists:
                return Raw({"error": {"message": "forbidden"}}, 403)
            describe = self.anthropic if parts[0] == "messages" else self.openai
            return Raw({"data": [describe(one) for one in reversed(server.batches.values())], "has_more": False})
        try:
            return (
                self.for_anthropic(parts[2:], sent) if parts[0] == "messages" else self.for_openai(parts, headers, sent)
            )
        except KeyError:
            return Raw({"error": {"message": "not found"}}, 404)

    def for_openai(self, parts, headers, sent):
        server = self.server.scripted
        match parts:
            case ["files"]:
                form = email.message_from_bytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + sent)
                [content] = [part.get_payload(decode=True) for part in form.get_payload() if part.get_filename()]
                server.files[id := f"file_{len(server.files)}"] = [json.loads(line) for line in content.splitlines()]
                about = {"bytes": len(content), "created_at": 1, "filename": "a.jsonl", "purpose": "batch"}
                return Raw(_checked(FileObject, id=id, object="file", status="processed", **about))
            case ["batches"]:
                body = json.loads(sent)
                lines = server.files[body["input_file_id"]]
                assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
                batch = server.start([(line["custom_id"], line["body"]) for line in lines], body.get("metadata"))
                return Raw(self.openai(batch)) if batch else Hangup()
            case ["batches", id]:
                return Raw(self.openai(server.looked_at(id, "/v1/chat/completions")))
            case ["files", name, "content"]:
                kind, _, id = name.partition("-")
                wanted = [pair for pair in server.batches[id].results if _is_answer(pair[1]) == (kind == "output")]
                return _lines(_openai_result(*pair) for pair in wanted)
        raise KeyError

    def for_anthropic(self, parts, sent):
        server = self.server.scripted
        if not parts:
            batch = server.start([(one["custom_id"], one["params"]) for one in json.loads(sent)["requests"]])
            return Raw(self.anthropic(batch)) if batch else Hangup()
        batch = server.looked_at(parts[0], "/v1/messages")
        return _lines(_anthropic_result(*pair) for pair in batch.results) if parts[1:] else Raw(self.anthropic(batch))

    def openai(self, batch):
        ending = {"status": "in_progress"}
        if self.server.scripted.refusal and batch.results == []:
            ending = {"status": "failed", "errors": {"data": [{"code": self.server.scripted.refusal}]}}
        elif batch.results is not None:
            status = "expired" if any(raw is EXPIRED for _, raw in batch.results) else "completed"
            ending = {"status": status, "output_file_id": f"output-{batch.id}", "error_file_id": f"errors-{batch.id}"}
        fixed = {
            "object": "batch",
            "completion_window": "24h",
            "endpoint": "/v1/chat/completions",
            "input_file_id": "f",
        }
        return _checked(Batch, id=batch.id, created_at=int(batch.created), metadata=batch.metadata, **fixed, **ending)

    def anthropic(self, batch):
        has_ended, created = batch.results is not None, datetime.fromtimestamp(batch.created, UTC)
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return _checked(
            MessageBatch,
            id=batch.id,
            type="message_batch",
            created_at=created,
            expires_at=created,
            processing_status="ended" if has_ended else "in_progress",
            request_counts=counts | {"succeeded" if has_ended else "processing": len(batch.requests)},
            results_url=f"{self.server.scripted.url}/messages/batches/{batch.id}/results" if has_ended else None,
        )


def _is_answer(raw):
    return raw is not EXPIRED and raw.status == 200


def _openai_result(key, raw):
    if raw is EXPIRED:
        return {"id": "r", "custom_id": key, "response": None, "error": {"code": "batch_expired", "message": "Late."}}
    body = _checked(ChatCompletion, id="c", created=1, **raw.body) if raw.status == 200 else raw.body
    return {"id": "r", "custom_id": key, "response": {"status_code": raw.status, "body": body}, "error": None}


def _anthropic_result(key, raw):
    if raw is EXPIRED:
        result = {"type": "expired"}
    elif raw.status == 200:
        result = {"type": "succeeded", "message": {"id": "m", **raw.body}}
    else:
        error = {"type": _ERROR_TYPES.get(raw.status, "api_error"), "message": raw.body["error"]["message"]}
        result = {"type": "errored", "error": {"type": "error", "error": error}}
    return _checked(MessageBatchIndividualResponse, custom_id=key, result=result)
