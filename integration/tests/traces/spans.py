"""What a mock collector has been sent, read as strictly as OTLP/HTTP JSON defines it."""

import json
import re

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
CALLERS_SPAN = "00f067aa0ba902b7"
TRACED = {"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-01"}
UNSAMPLED = {"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-00"}
INTERNAL, SERVER, CLIENT, CONSUMER = 1, 2, 3, 5


def attributes_of(holder):
    read = {"stringValue": (str, str), "intValue": (str, int), "boolValue": (bool, bool)}
    found = {}
    for attribute in holder["attributes"]:
        [(kind, value)] = attribute["value"].items()
        assert isinstance(value, read[kind][0]) and attribute["key"] not in found, attribute
        found[attribute["key"]] = read[kind][1](value)
    return found


class Span(dict):
    """Its attributes, by name."""

    def __init__(self, written, service):
        super().__init__(attributes_of(written))
        self.service, self.name, self.kind = service, written["name"], written["kind"]
        self.trace, self.id, self.parent = written["traceId"], written["spanId"], written.get("parentSpanId")
        assert re.fullmatch(r"[0-9a-f]{32} [0-9a-f]{16} ([0-9a-f]{16}|None)", f"{self.trace} {self.id} {self.parent}")
        self.start, self.end = (int(written[f"{edge}TimeUnixNano"], 10) for edge in ("start", "end"))
        self.failed = written.get("status", {}).get("code") == 2
        self.message = written.get("status", {}).get("message")
        assert self.failed == ("error.type" in self) and self.start <= self.end
        events = written.get("events", [])
        assert all(self.start <= int(event["timeUnixNano"], 10) <= self.end for event in events)
        self.events = [(event["name"], attributes_of(event)) for event in events]
        self.dropped_events = written.get("droppedEventsCount", 0)
        self.waits = [attributes["postern.wait.reason"] for name, attributes in self.events if name == "wait"]
        self.traceparent = f"00-{self.trace}-{self.id}-01"


def spans_in(request):
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    [resource] = json.loads(request.body.decode())["resourceSpans"]
    [scope] = resource["scopeSpans"]
    return [Span(span, attributes_of(resource["resource"])["service.name"]) for span in scope["spans"]]


def flushed(postern, collector):
    """Stops Postern, and returns all the spans that the collector got, in the order of their starts."""
    postern.stop()
    return sorted((span for request in collector.requests for span in spans_in(request)), key=lambda span: span.start)


def outline(spans, parent=CALLERS_SPAN):
    """The tree under `parent`, which must hold every span: a name, or a name and what is under it."""
    def under(above):
        children = [span for span in spans if span.parent == above]
        reached.extend(children)
        return [(span.name, below) if (below := under(span.id)) else span.name for span in children]

    reached = []
    tree = under(parent)
    assert len(reached) == len(spans) and len({span.trace for span in spans}) == 1
    return tree
