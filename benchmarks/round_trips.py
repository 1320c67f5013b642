"""How many AWS calls a turn waits for, one after the other."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from benchmarks.agents import Agent, Hydrant
from benchmarks.deployment import deployed
from benchmarks.report import Row
from hydrant.wiring.aws_config import KEEP_SECONDS
from tests.support.moto_server import MotoServer

# Long enough for calls made together to overlap, and short enough that a turn ends before its first look
# for /stop, which comes after a second and holds nothing up.
_LATENCY = 0.06
# These are the benchmark's own, in the part of Lambda's trigger.
_TRIGGER = ("ReceiveMessage", "DeleteMessage")


class _Span(NamedTuple):
    end: float
    start: float


class _DistantMoto(MotoServer):
    def __init__(self) -> None:
        self.spans: list[_Span] = []
        super().__init__()  # type: ignore[no-untyped-call]

    def _serve(self, environ: dict[str, Any], start_response: object) -> object:
        start = time.perf_counter()
        time.sleep(_LATENCY)
        answer = super()._serve(environ, start_response)  # type: ignore[no-untyped-call]
        if not environ.get("HTTP_X_AMZ_TARGET", "").endswith(_TRIGGER):
            self.spans.append(_Span(time.perf_counter(), start))
        return answer

    def take(self) -> list[_Span]:
        taken, self.spans = self.spans, []
        return taken


def measure(ours: Hydrant, peer: Agent | None) -> Iterator[Row]:
    moto = _DistantMoto()
    with deployed(ours, moto) as deployment:
        deployment.webhook("/memory add town = Graz")  # an agent with no memory looks for none
        deployment.stack.work()
        deployment.webhook()
        deployment.worker()
        time.sleep(KEEP_SECONDS)  # as between most messages, so that both read the configuration again
        moto.take()
        deployment.webhook()
        webhook = moto.take()
        deployment.worker()
        turn = moto.take()
    early = [span for span in turn if span.end < ours.model.asked_at]
    for name, spans, most in [
        ("webhook", webhook, 3),
        ("ring to model", early, 4),
        ("whole plain turn", turn, 8),
    ]:
        yield Row(
            f"AWS round trips in sequence: {name} ({len(spans)} calls)",
            "",
            [_longest_chain(spans)],
            most=most,
        )


def _longest_chain(spans: Sequence[_Span]) -> int:
    """The most calls of which no two overlap."""
    count, free_at = 0, 0.0
    for span in sorted(spans):
        if span.start >= free_at:
            count, free_at = count + 1, span.end
    return count
