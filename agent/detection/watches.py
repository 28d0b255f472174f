"""The incidents that need no quarantine: a hard limit that is passed, and a slow creep."""

from ..forests.compiled import part
from . import guard, notes, trend
from .expectation import wanted
from .layout import Record

LIMIT_QUIET = 2  # readings back inside a limit, so that one which hovers at it is one incident


@part
def watch_limits(series: Record, work: Record) -> None:
    watch, settings = series.limit, series.settings
    if settings.below <= work.value <= settings.above:
        watch.count = watch.count + 1 if watch.open else 0
        if watch.count >= LIMIT_QUIET:
            if not watch.accepted:
                notes.note(series, work, notes.RECOVERED, notes.LIMIT).start = watch.since
            watch.open, watch.accepted, watch.count = False, False, 0
        return
    if watch.open:
        watch.count = 0
        return
    if watch.count == 0:
        watch.since, watch.count = work.time, 1
    if work.time - watch.since >= settings.min_duration:
        watch.open, watch.opened, watch.count = True, work.time, 0
        entry = notes.note(series, work, notes.OPENED, notes.LIMIT)
        entry.start, entry.low, entry.high, entry.severity = watch.since, settings.below, settings.above, notes.CRITICAL


@part
def watch_creep(series: Record, work: Record) -> None:
    """Called when a period ends. A creep that is accepted, or lasts, becomes the trail's new start."""
    watch, model = series.creep, series.model
    older, low, high = trend.older_range(model.trail)
    side, mean = trend.creep_side(model.trail, low, high), model.trail.means[model.trail.size - 1]
    if not watch.open:
        if side != 0 and wanted(series, mean, (low + high) / 2):
            watch.open, watch.opened, watch.since, watch.low, watch.high = True, work.time, older, low, high
            entry = notes.note(series, work, notes.OPENED, notes.CREEP)
            entry.value, entry.low, entry.high = notes.raw(model, mean), notes.raw(model, low), notes.raw(model, high)
            entry.start, entry.severity = older, notes.WARNING
            entry.end = work.time + guard.accept_after(series)
        return
    recovered = watch.low <= mean <= watch.high
    if recovered or work.time - watch.opened >= guard.accept_after(series):
        notes.note(
            series, work, notes.RECOVERED if recovered else notes.BECAME_NORMAL, notes.CREEP
        ).start = watch.opened
        watch.open = False
        trend.restart(model)
