"""A model server on loopback that speaks OpenAI's and Anthropic's protocols and says what a test tells it to.

    server.script('{"a": 1}', Fault(429, retry_after=0), Say('{"a": ', stop="length"))   # in order
    server.script(lambda request: {"echo": request.last})                                # by request
    open_model("openai:test", base_url=server.url);  cotejar(..., *server.args)
    assert len(server.requests) == 3

A step is a string, a JSON value (dict, list or None), a `Say`, `Fault`, `Raw` or `Hangup`, or a function from the
`Received` request to one of those. Each step is used once, but a function in last place answers all that follows.
Past the end of the script the server answers 418, which is never retried.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_OPENAI_STOPS = {"end": "stop", "filter": "content_filter", "refusal": "stop"}
_ANTHROPIC_STOPS = {"end": "end_turn", "length": "max_tokens", "filter": "refusal"}


@dataclass
class Say:
    """A reply. `stop` is end, length, refusal or filter, or a value to send as it is."""

    text: str | None
    stop: str | None = "end"
    delay: float = 0
    reasoning: str | None = None
    input_tokens: int | None = None  # by default a quarter of the characters
    output_tokens: int | None = None  # the same, kept under the cap unless `stop` is length
    logprobs: list[tuple[str, float]] | None = None  # sent only when the request asks for them


@dataclass
class Fault:
    """An HTTP error. An empty quota is `Fault(429, code="insufficient_quota")`, a wrong key `Fault(401)`."""

    status: int
    message: str = "scripted fault"
    code: str | None = None
    param: str | None = None
    retry_after: float | str | None = None
    delay: float = 0


@dataclass
class Raw:
    """A body sent as it is: bytes, text, or a value to write as JSON."""

    body: object
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0


@dataclass
class Hangup:
    """Close the connection without an answer."""

    delay: float = 0


@dataclass
class Received:
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict

    @property
    def messages(self):
        """(role, content) pairs, with Anthropic's separate system prompt first."""
        system = [("system", self.body["system"])] if "system" in self.body else []
        turns = system + [(message["role"], message["content"]) for message in self.body["messages"]]
        return [(role, _text_of(content)) for role, content in turns]

    @property
    def last(self):
        """The content of the last user turn."""
        return next(content for role, content in reversed(self.messages) if role == "user")

    @property
    def prompt(self):
        return "\n".join(content for _, content in self.messages)

    @property
    def prefill(self):
        role, content = self.messages[-1]
        return content if role == "assistant" else ""

    @property
    def cap(self):
        native = self.body.get("options", {}).get("num_predict")
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens") or native


def _text_of(content):
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content


class ScriptedServer:
    def __init__(self, handler=None, tls=None):
        self.requests = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._steps = deque()
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._http = _Http(("127.0.0.1", 0), handler or Handler)
        self._http.scripted = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}/v1"
        self.options = {"model": "openai:test", "base_url": self.url}
        self.args = ("--model", "openai:test", "--base-url", self.url)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *steps):
        """Replace whatever is left of the script."""
        with self._changed:
            self._steps = deque(steps)

    def wait_for(self, count, timeout=30):
        """Block until `count` requests have arrived."""
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.requests) >= count, timeout), "too few requests arrived"

    def answer(self, request):
        with self._changed:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            step = self._next_step()
            self._changed.notify_all()
        try:
            step = step(request) if callable(step) else step
            if not isinstance(step, Say | Fault | Raw | Hangup):
                step = Say(step if isinstance(step, str) else json.dumps(step, ensure_ascii=False))
            self._closing.wait(step.delay)
            return _render(step, request)
        finally:
            with self._changed:
                self._in_flight -= 1

    def _next_step(self):
        if not self._steps:
            return Fault(418, "the script has no more replies")
        if len(self._steps) == 1 and callable(self._steps[0]):
            return self._steps[0]
        return self._steps.popleft()


def _render(step, request):
    if isinstance(step, Fault):
        error = {"message": step.message, "type": step.code or "error", "code": step.code, "param": step.param}
        headers = {} if step.retry_after is None else {"Retry-After": str(step.retry_after)}
        return Raw({"error": error}, step.status, headers)
    if isinstance(step, Say):
        write = {"messages": _anthropic_body, "completions": _openai_body, "chat": _ollama_body}
        return Raw(write[request.path.partition("?")[0].rpartition("/")[2]](step, request, *_tokens(step, request)))
    return step


def _tokens(say, request):
    written = len(say.text or "") // 4 + 1
    if request.cap:
        written = min(written, request.cap if say.stop == "length" else request.cap - 1)
    return (
        len(request.prompt) // 4 + 1 if say.input_tokens is None else say.input_tokens,
        written if say.output_tokens is None else say.output_tokens,
    )


def _logprobs(say, request):
    asked = say.logprobs if say.logprobs and request.body.get("logprobs") else []
    return [{"token": token, "logprob": value, "bytes": list(token.encode())} for token, value in asked]


def _openai_body(say, request, read, written):
    message = {"role": "assistant", "content": say.text, "reasoning_content": say.reasoning}
    if say.stop == "refusal":
        message |= {"content": None, "refusal": say.text or "No."}
    choice = {"index": 0, "message": message, "finish_reason": _OPENAI_STOPS.get(say.stop, say.stop)}
    if logprobs := _logprobs(say, request):
        choice["logprobs"] = {"content": logprobs}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {"object": "chat.completion", "model": request.body["model"], "choices": [choice], "usage": usage}


def _anthropic_body(say, request, read, written):
    thinking = [{"type": "thinking", "thinking": say.reasoning, "signature": ""}] if say.reasoning else []
    return {
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": thinking + ([{"type": "text", "text": say.text}] if say.text else []),
        "stop_reason": _ANTHROPIC_STOPS.get(say.stop, say.stop),
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def _ollama_body(say, request, read, written):
    return {
        "model": request.body["model"],
        "message": {"role": "assistant", "content": say.text or "", "thinking": say.reasoning},
        "done": True,
        "done_reason": _OPENAI_STOPS.get(say.stop, say.stop),
        "logprobs": _logprobs(say, request),
        "prompt_eval_count": read,
        "eval_count": written,
    }


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client timed out or was killed
            self.close_connection = True

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.answer(headers, sent)
        if isinstance(raw, Hangup):
            raise ConnectionAbortedError
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, headers, sent):
        return self.server.scripted.answer(Received(self.path, headers, json.loads(sent)))

    def log_message(self, *_):
        pass
