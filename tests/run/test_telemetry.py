from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from tests.support.cli import cotejar
from tests.support.orders import FIELDS, reader
from tests.support.scripted import Fault, Handler, Raw, ScriptedServer


class Collector(Handler):
    def answer(self, headers, sent):
        self.server.scripted.requests.append(sent)
        return Raw(b"")


def test_spans_follow_the_conventions_and_hold_no_text(server, tmp_path):
    server.script(Fault(500, "4 gomas"), reader)
    with ScriptedServer(Collector) as collector:
        env = {"COTEJAR_TRACES": "otlp", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/traces"}
        done = cotejar("extract", "-", "--fields", FIELDS, *server.args, stdin="4 gomas", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    sent = b"".join(collector.requests)
    exported = ExportTraceServiceRequest.FromString(sent).resource_spans
    failed, call, run = [span for resource in exported for scope in resource.scope_spans for span in scope.spans]
    assert (call.name, call.kind, call.parent_span_id) == ("chat test", call.SPAN_KIND_CLIENT, run.span_id)
    assert {one.key: one.value.string_value for one in failed.attributes}["error.type"] == "ModelUnavailable"
    names = {one.key for one in call.attributes if not one.key.startswith("server.")}
    assert {"gen_ai.usage.output_tokens"} < names <= set(map(str, vars(gen_ai_attributes).values()))
    assert b"gomas" not in sent
