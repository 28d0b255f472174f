"""The entries that a poll makes: readings, log digests, notices, and how the poll ended."""

from itertools import pairwise

import numpy as np

from ...plugins.items import OffsetSpan
from ...plugins.options import format_duration
from ...plugins.units import DAY, HOUR
from ...store.readings import Readings
from ..config.values import seconds_of
from ..detection.conditions import Scores, Verdicts
from ..incidents.records import details
from ..incidents.rules import breaks_limit
from ..incidents.tracker import Judged
from ..series import siblings, unfinished
from ..series.align import LATE, REPEATED, TAKEN_AFTER_STRAY, Rounds, align, close_rounds
from ..series.cadence import paced
from ..series.calendar import with_spans
from ..series.counters import turns
from ..series.frame import Floats, Frame, Indices
from ..series.logs import LogOutput
from ..series.records import Columns
from ..series.waiting import WAITING, due
from ..series.zeros import Filler
from ..text import counted
from . import counters, entries, forecasts, groups, late, membership, training
from .state import State

SWEEP_SECONDS = HOUR
# The agent was down if the pause between two polls is this many times the one before, and at least this long.
MISSED_POLLS = 3
SHORTEST_DOWNTIME = 120.0
# A full monitor stays an incident this long after the last refusal: a drop folder is quiet between drops.
FULL_SECONDS = DAY


def judge(state: State, rounds: Rounds, history: bool) -> None:
    """A reading's way from its series to an incident. The commit then owes that to the notifiers."""
    series, (slots, times, values, counts) = state.series, rounds
    frame = paced(series.records, state.calendar, slots, times, values, counts + len(state.groups))
    verdicts = _observe(state, frame)
    versions = training.note(state, verdicts.training, frame, series.row_of)
    judged = Judged(series.keys, slots, times, values, verdicts.scores, versions)
    beyond_limit = breaks_limit(values, series.records["below"][slots], series.records["above"][slots])
    state.tracker.advance(judged, verdicts.conditions, beyond_limit, series.row_of, live=not history)
    _keep(state, judged, history)
    groups.feed(state, frame, history)


def take_readings(state: State, entry: entries.Readings) -> None:
    index, times, values, state.changes.for_models = entry.index, entry.times, entry.values, entry.for_models
    strangers, origins, undecided = np.array(entry.introduced, np.int64).reshape(-1, 3).T
    if entry.new:
        rows = membership.admit(state, entry.new, entry.counters, entry.known, in_use=index[index >= 0])
        index, strangers = (np.where(own < 0, rows[np.maximum(-1 - own, 0)], own) for own in (index, strangers))
    if entry.offsets:
        _take_offsets(state, entry.offsets)
    if refused := int(np.count_nonzero(index < 0)):
        membership.refuse(state, refused)
        index, times, values = index[index >= 0], times[index >= 0], values[index >= 0]
    inputs, records, admitted = state.inputs.records, state.series.records, strangers >= 0
    if admitted.any():
        inputs["introduced"][strangers[admitted]] = True
        records["origin"][inputs["slot"][strangers[admitted]]] = origins[admitted]
        counters.put_on_trial(state, strangers[admitted & (undecided > 0)], index, times, values)
    finished = unfinished.finished(inputs, records, state.calendar, index, times, values, state.now)
    _take_finished(state, *finished, entry.history)


def take_logs(state: State, entry: entries.Logs) -> None:
    state.facts.readings += entry.lines
    if entry.through is not None:
        state.facts.logs_through = max(entry.through, state.facts.logs_through or entry.through)
    _take_log_output(state, state.log_series().apply(entry.digest, entry.history))


def take_notices(state: State, entry: entries.Notices) -> None:
    state.facts.skipped += entry.skipped
    for text, alert in entry.notices:
        state.notice(text, alert)


def tick(state: State, entry: entries.Tick) -> None:
    facts = state.facts
    if facts.failing_at is not None:
        facts.failing_at, facts.recovered_at = None, state.now
    state.tracker.trouble("source", state.now, None)
    _note_downtime(state)
    if len((abandoned := unfinished.abandoned(state.inputs.records, state.now))[0]):
        _take_finished(state, *abandoned, False)
    if len(state.waiting):
        taken = _take(state, *_whole_rounds(state, force=entry.backtest), False)
        facts.readings += taken
    # A poll may have ended among the rows of one time, so the rest are missing only if the next brings nothing.
    if state.series.records["zero"].any() and (entry.backtest or not state.series.records["fresh"].any()):
        _take_in_stretches(state, *_filler(state).last_zeros(), False)
    if state.watch.merges:
        for rounds in forecasts.stretches(state, close_rounds(state.series.records), False):
            judge(state, rounds, False)
    groups.release_lagging(state)
    if state.logs:
        until = state.now
        if entry.backtest and facts.logs_through is not None:  # a copy of a log ends in mid-bucket
            until = min(until, facts.logs_through + state.watch.logs.lateness)
        _take_log_output(state, state.logs.tick(until, max(facts.recovered_at, facts.resumed_at)))
    if not entry.backtest:
        membership.find_absent(state)
    if abs(state.now - facts.swept_at) >= SWEEP_SECONDS:
        facts.swept_at = state.now
        membership.sweep(state)
        training.move_horizon(state)
    if len(state.series) < state.watch.max_series or state.now - facts.refused_at > FULL_SECONDS:
        state.tracker.trouble("max_series", state.now, None)


def fail(state: State, entry: entries.Fail) -> None:
    facts = state.facts
    if facts.failing_at is None:
        facts.failing_at = state.now
    elif entry.tells and (lasted := state.now - facts.failing_at) >= (seconds_of(state.watch.failing_after) or 0):
        reason = f"The source has been failing for {format_duration(lasted)}, so nothing is watched: {entry.error}"
        state.tracker.trouble("source", state.now, reason, "critical")


def _take_offsets(state: State, spans: list[OffsetSpan]) -> None:
    facts, known = state.facts, len(state.facts.offsets)
    facts.offsets = with_spans(facts.offsets, spans)
    if len(facts.offsets) > known:
        state.set_watch(state.watch)
        if not known and state.calendar.offsets and facts.offsets[0][2]:  # what was learned so far went by UTC
            facts.stale |= {key: None for key in state.modelled({}) if np.isfinite(state.reached(key))}


def _take_finished(state: State, index: Indices, times: Floats, values: Floats, history: bool) -> None:
    if state.watch.merges and not state.facts.continuous:
        new = np.zeros(len(index), WAITING)
        new["input"], new["time"], new["value"], new["arrived_at"] = index, times, values, state.now
        state.waiting = np.concatenate([state.waiting, new])
        index, times, values = _whole_rounds(state)
    taken = _take(state, index, times, values, history)
    state.facts.readings += taken


def _take(state: State, index: Indices, times: Floats, values: Floats, history: bool) -> int:
    """Return how many of the readings were new and in order."""
    given = len(index)
    if given and any(own.missing == "zero" for own in (state.watch, *state.watch.rules)):
        index, times, values = _filler(state).filled(index, times, values, state.now)
    return _take_in_stretches(state, index, times, values, history) - (len(index) - given)


def _filler(state: State) -> Filler:
    return Filler(state.facts.grids, state.inputs.records, state.series.records)


def _take_in_stretches(state: State, index: Indices, times: Floats, values: Floats, history: bool) -> int:
    """A stretch ends where a series changes kind or may be absent, so that this is decided on the state as of then."""
    changes, slots, taken = turns(state.inputs.records, index, times, values), state.inputs.records["slot"][index], 0
    cuts = {0, len(index)}
    if changes.any():  # those of one time are carried out together
        moments = np.flatnonzero(np.diff(times, prepend=np.nan))
        cuts.update(moments[np.searchsorted(moments, np.flatnonzero(changes), "right") - 1].tolist())
    for start, end in pairwise(sorted(cuts)):
        if len(changing := start + np.flatnonzero(changes[start:end])):
            counters.turn(state, index[changing], changes[changing])
        while start < end:
            lag = siblings.follow(state.series.records, slots[start:end], times[start:end], state.now)
            rows = slice(start, start := start + lag.rows)
            taken += _take_stretch(state, index[rows], times[rows], values[rows], history)
            if len(lag.slots):
                membership.find_behind(state, lag, float(times[start - 1]), history)
    return taken


def _take_stretch(state: State, index: Indices, times: Floats, values: Floats, history: bool) -> int:
    late.rewind(state, index, times)
    training.rebuild_urgent(state)
    inputs, records = state.inputs.records, state.series.records
    reached = records["last_time"].copy()
    rounds, fates = align(inputs, records, index, times, values, state.now)
    # A new value for a reading comes before the readings that follow that one, as it would in a poll of its own.
    rows = np.flatnonzero(fates == LATE)
    is_old = times[rows] <= reached[inputs["slot"][index[rows]]]
    old, other = rows[is_old], rows[~is_old]
    late.settle(state, index[old], times[old], values[old], reached, history)
    for stretch in forecasts.stretches(state, rounds, history):
        state.facts.arrived_at = state.now
        judge(state, stretch, history)
    late.settle(state, index[other], times[other], values[other], records["last_time"], history)
    counts = np.bincount(fates, minlength=TAKEN_AFTER_STRAY + 1).tolist()
    if strays := counts[TAKEN_AFTER_STRAY]:
        key = state.inputs.key(index[fates == TAKEN_AFTER_STRAY][0])
        state.facts.skipped += strays
        state.notice(f"Skipped {counted(strays, 'reading')} dated far ahead of those around, one of them of {key}.")
    return len(fates) - counts[LATE] - counts[REPEATED] - strays


def _observe(state: State, frame: Frame) -> Verdicts:
    """The scores of series that have no model of their own are blank."""
    judged = state.series.records["judged"][frame.slots] & state.changes.for_models
    own = frame if judged.all() else frame.take(judged)
    verdicts = state.detector.observe(own, training.permissions(state, state.series.keys, own).learn)
    if own is frame:
        return verdicts
    scores = Scores.blank(len(judged))
    for whole, part in zip(scores, verdicts.scores, strict=True):
        whole[judged] = part
    return verdicts._replace(scores=scores)


def _keep(state: State, judged: Judged, history: bool) -> None:
    records, slots, scores = state.series.records, judged.places, judged.scores
    records["value"][slots], records["score"][slots] = judged.values, scores.score
    records["arrived_at"][slots] = state.now
    records["live"][slots] |= not history
    records["readings"] += np.bincount(slots, minlength=len(records))
    state.keep(Readings(slots.astype(np.int64), judged.times, judged.values, scores.low, scores.high))
    state.changes.judged.append(judged)


def _note_downtime(state: State) -> None:
    """The machine may have been down with the agent, so a log's silence in that time says nothing."""
    facts = state.facts
    pause = state.now - (facts.ticked_at or state.now)
    if facts.ticked_at is None or abs(pause) > max(MISSED_POLLS * facts.tick_pause, SHORTEST_DOWNTIME):
        facts.resumed_at = state.now
    facts.ticked_at, facts.tick_pause = state.now, pause


def _whole_rounds(state: State, force: bool = False) -> Columns:
    """One region's file may come before another's, and a sum of half the regions would look like an outage."""
    rows = state.waiting[np.argsort(state.waiting["time"], kind="stable")]
    ready = due(rows, state.inputs.records, state.series.records, state.now) | force
    state.waiting = rows[~ready]
    return rows["input"][ready], rows["time"][ready], rows["value"][ready]


def _take_log_output(state: State, output: LogOutput) -> None:
    rows = membership.admit(state, output.series, [False] * len(output.series), {}, from_logs=True)[output.index]
    if refused := int(np.count_nonzero(rows < 0)):
        membership.refuse(state, refused)
    for history in (True, False):
        if (chosen := (rows >= 0) & (output.history == history)).any():
            _take(state, rows[chosen], output.times[chosen], output.values[chosen], history)
    for found in output.findings:
        if not found.open:
            state.tracker.end(found.series, found.kind, found.time, "recovered", found.reason)
        elif not found.history:
            facts = details([found.reason], found.value, found.expected, found.sample_size)
            state.tracker.announce(found.series, found.kind, found.time, found.severity, facts)
    gone = "Its template was merged or dropped."
    membership.retire(state, [state.series.row_of[key] for key in output.retired if key in state.series.row_of], gone)
    for key in output.retired:
        state.tracker.retire(key, state.clock, gone)
