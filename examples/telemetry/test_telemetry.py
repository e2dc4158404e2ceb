import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture(autouse=True)
def exporter(monkeypatch):
    provider = TracerProvider()
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # set_tracer_provider could not be undone
    yield exporter
    provider.shutdown()


async def test_the_payment_is_in_the_trace_of_the_turn_that_asked(exporter, world):
    dana, ana = world.people("dana", "ana")
    await dana.say("refund 120")
    await ana.approve()
    assert dana.last_reply == "Refunded 120"
    traces = {span.name: span.context.trace_id for span in exporter.get_finished_spans()}
    assert traces["agents.app.run"] == traces["agents.approval.vote"] == traces["payments.refund"]
