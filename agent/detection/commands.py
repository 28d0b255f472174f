"""Compiled entries for what the operator asks of one series. Each takes one-element arrays, and leaves notes."""

import math

from ..forests.compiled import kernel
from . import guard, incidents, notes, retraining, routines, seasons, tables
from .layout import LEVEL, WINDOW, Record
from .thresholds import calibrate
from .views import to_own_units


@kernel
def accept_open(one: Record, works: Record) -> None:
    """Silence the open anomaly. It is learned now if it has lasted, and otherwise when it ends or has lasted."""
    series, work = one[0], works[0]
    series.incident.accepted, series.incident.announced = True, False
    work.stuck = series.window.flat >= WINDOW
    if series.incident.readings >= WINDOW and series.incident.quiet == 0:
        incidents.become_normal(series, work)
        calibrate(series, work, series.model.tables)


@kernel
def accept_closed(one: Record, works: Record, times: Record, values: Record) -> None:
    series, work = one[0], works[0]
    model, shift = series.model, work.local - work.time
    level = model.tables[LEVEL]
    cluster = routines.remember(model, times[0] + shift, times[-1] + shift, work.local)
    cluster.low, cluster.high, cluster.readings, total = math.inf, -math.inf, 0, 0.0
    for value in values:
        x = to_own_units(model, value)
        if not level.fence[0] <= x <= level.fence[1]:
            cluster.low, cluster.high, total = min(cluster.low, x), max(cluster.high, x), total + x
            cluster.readings += 1
    if cluster.readings:
        cluster.typical = total / cluster.readings
        guard.trust(series, cluster, work.local)
    for value in values:
        for table in (level, series.shadow[LEVEL]):
            tables.add(table, to_own_units(model, value), 0.0, int(work.time - model.birth))
    seasons.mark(model, cluster.start, cluster.end, seasons.LEARNED)
    calibrate(series, work, model.tables)
    entry = notes.note(series, work, notes.TRUSTED, notes.ANOMALY)
    entry.start, entry.end, entry.count = times[0], times[-1], len(times)
    notes.note(series, work, notes.TRAINED_BY_OPERATOR, notes.ANOMALY)


@kernel
def fails_replay(one: Record, candidate: Record) -> bool:
    return retraining.fails_replay(one[0], candidate[0].model.tables[LEVEL])
