"""PromQL, against Prometheus or anything that speaks its query API."""

from collections.abc import Iterator
from datetime import UTC, datetime
from math import ceil, floor
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field, model_validator

from .. import Batch, Checkpoint, Duration, Item, Notice, PermanentError, RetryableError, Source, series_key
from ..errors import PluginError
from ..http import Http
from ..units import DAY
from .selection import Counters

# Prometheus refuses a range of over 11,000 steps.
MOST_STEPS = 10_000
# As JSON, a sample takes some 200 bytes until it is in an array.
SAMPLES_A_REQUEST = 100_000
# A range that fails is asked for in parts this much shorter. They grow again slowly, in case the cause has passed.
SHRINKING, GROWTH = 4, 1.1
# Two weeks show the weekly rhythm twice, and fit in Prometheus's default retention. Fine steps need not go that far.
BACKFILL_SECONDS, BACKFILL_STEPS = 14 * DAY, (500, 20_160)
# Exporters are seldom scraped more often, and a finer step only repeats their values.
FINEST_DEFAULT_STEP = 15.0
_ENDPOINT = "/api/v1/query_range"


class PrometheusQuery(Counters, Http, Source):
    """Evaluates range queries at a fixed step, from where it left off. `url` is the server's address."""

    query: str | None = Field(default=None, min_length=1)
    """A PromQL expression."""
    name: str | None = None
    """The name for the series of `query`. By default the metric's own or, if it has none, the monitor's."""
    queries: dict[str, str] = Field(default={})
    """Several expressions, each under the name for its series."""
    step: Duration | None = Field(default=None, ge=1)
    """The time between readings. By default the monitor's `interval`, or else its `every` but at least 15s."""
    backfill: Duration | None = None
    """How much history is learned at first start. By default two weeks, but between 500 and 20,160 steps."""
    delay: Duration = 60.0
    """How far to stay behind the present, since the newest samples may still be on their way."""

    finite = True
    _warned: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _has_a_query(self) -> Self:
        if not (self.query or self.queries):
            raise ValueError("nothing to ask; set `query` to a PromQL expression, or `queries` to several by name")
        return self

    def poll(self, cursor: Any) -> Iterator[Item]:
        step = self.step or self.context.interval or max(self.context.every, FINEST_DEFAULT_STEP)
        last = floor((self.context.now() - self.delay) / step)
        usual = min(max(BACKFILL_SECONDS / step, BACKFILL_STEPS[0]), BACKFILL_STEPS[1])
        steps_back = floor(usual if self.backfill is None else self.backfill / step)
        # Both are counted in steps since 1970, so that a restart asks for the very same times.
        done = _steps(cursor["through"], step) if cursor else last - max(steps_back, 1)
        history = _steps(cursor["history"], step) if cursor else last - (not steps_back)
        if last - done > 1:
            most = _most_steps(len(self._range(last, last, step, [])))
            span = min(most, (cursor or {}).get("span", most))
        else:
            span = most = 1
        skipped = 0

        def checkpoint(is_history: bool) -> Checkpoint:
            held_back = {"span": span} if span < most and done < last else {}
            return Checkpoint({"through": done * step, "history": history * step, **held_back}, history=is_history)

        while done < last:
            is_history, warnings = done < history, list[str]()
            stop = min(history, last) if is_history else last
            end = min(done + span, stop)
            try:
                series = self._range(done + 1, end, step, warnings)
            except PluginError as error:
                # Servers have many limits, and report them in any words and with any status, or only by being slow.
                may_skip = end < last and (is_history or isinstance(error, PermanentError))
                if getattr(error, "retry_after", None) or not (end > done + 1 or may_skip):
                    raise
                span = max((end - done) // SHRINKING, 1)
                yield checkpoint(is_history)  # which also starts `timeout` again
                if end > done + 1:
                    continue
                self._range(last, last, step, [])  # if the present fails too, the fault is not with that one step
                if not skipped:
                    yield _left_out(end * step, error, alert=not is_history)
                # History may begin long before what the server keeps, so the strides over it double.
                end = min(done + max(skipped * is_history, 1), stop)
                skipped += end - done
            else:
                if series:
                    yield self._batch(series)
                yield from (Notice(warning) for warning in dict.fromkeys(warnings) if warning not in self._warned)
                self._warned, most, skipped = frozenset(warnings), min(most, _most_steps(len(series))), 0
                span = min(ceil(span * GROWTH), most)
            done = end
            yield checkpoint(is_history)

    def _range(self, first: int, last: int, step: float, warnings: list[str]) -> dict[tuple[str, bool], list[Any]]:
        found = [self._series(name, query, first, last, step, warnings) for name, query in self._queries()]
        return {key: points for part in found for key, points in part.items()}

    def _queries(self) -> list[tuple[str | None, str]]:
        return [*([(self.name, self.query)] if self.query else []), *self.queries.items()]

    def evaluate(self, query: str, start: float, end: float, step: float, warnings: list[str]) -> list[dict[str, Any]]:
        """The server's result for one range query. Its warnings are added to `warnings`."""
        given = urlsplit(self.url.get_secret_value()).path.rstrip("/")
        path = next(
            (_ENDPOINT.removeprefix(part) for part in (_ENDPOINT, "/api/v1") if given.endswith(part)), _ENDPOINT
        )
        span = {"start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:.3f}"}
        answer = self.request("GET", path, {"query": query, **span}).json()
        if not isinstance(answer, dict) or answer.get("status") not in ("success", "error"):
            raise PermanentError("the answer is not that of a Prometheus query API; set `url` to the server's address")
        if answer["status"] == "error":
            raise RetryableError(f"the query {query!r:.80} failed: {answer.get('error')}")
        warnings += [f"the server warns of {query!r:.80}: {warning}" for warning in answer.get("warnings") or []]
        return answer["data"]["result"] or []

    def _series(
        self, name: str | None, query: str, first: int, last: int, step: float, warnings: list[str]
    ) -> dict[tuple[str, bool], list[Any]]:
        """Each series' points, by its key and whether it is a counter."""
        series = {}
        for found in self.evaluate(query, first * step, last * step, step, warnings):
            labels = dict(found["metric"])
            own = labels.pop("__name__", "")
            called = name or own or self.context.name or "value"
            key = series_key(called, labels), own.endswith("_total") or self.is_counter(called)
            if key in series:
                raise PermanentError(
                    f"{query!r:.80} gives several metrics that would all be {key[0]}; leave it unnamed"
                )
            if "histograms" in found:
                warnings.append(f"{query!r:.80} gives native histograms; wrap it in histogram_quantile()")
            if found.get("values"):
                series[key] = found["values"]
        return series

    @staticmethod
    def _batch(series: dict[tuple[str, bool], list[Any]]) -> Batch:
        keys, counters = zip(*series, strict=True)
        times, values = (
            np.array([part for points in series.values() for point in points for part in point], float).reshape(-1, 2).T
        )
        index = np.arange(len(keys)).repeat([len(points) for points in series.values()])
        order = np.argsort(times, kind="stable")
        order = order[~np.isnan(values[order])]  # a ratio or quantile of nothing is a gap, not a bad value
        return Batch(keys, values[order], times[order], index=index[order], counter=counters)


def _left_out(since: float, error: PluginError, alert: bool) -> Notice:
    when = f"{datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return Notice(f"steps that the server does not give are left out, from {when}: {error}", alert=alert)


def _steps(seconds: float, step: float) -> int:
    return floor(round(seconds / step, 4))


def _most_steps(series: int) -> int:
    return min(max(SAMPLES_A_REQUEST // max(series, 1), 1), MOST_STEPS)
