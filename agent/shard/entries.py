"""What a journal entry can say, and how a page of a source becomes entries.

An entry is a JSON object with `op` and `now`, and for readings three arrays.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ...plugins.page import Page
from ...store import Row
from ...store.packing import Arrays
from ..series.registry import merged_key
from . import intake, orders, rebuilding, recovery, settings
from .outcomes import USUAL_RETRAINING
from .roster import INPUTS_PER_SERIES
from .state import Changes, State

Entry = tuple[Row, Arrays]

# A version that cannot be foreseen (drift, a new normal) is saved at most this many readings a series after its cause.
ROWS_PER_SERIES = 256
# Where no version is saved, as in a backtest, only memory bounds an entry.
ROWS_PER_SERIES_UNSAVED = 16384
# First training is watched for round by round, until a series has this many readings.
FIRST_TRAINING_READINGS = 64

OPERATIONS: dict[str, Callable[[State, Row, Arrays], None]] = {
    "configure": settings.configure,
    "readings": intake.take_readings,
    "logs": intake.take_logs,
    "notices": intake.take_notices,
    "tick": intake.tick,
    "fail": intake.fail,
    "accept": orders.accept,
    "forget": orders.forget,
    "retrain": orders.retrain,
    "restore": orders.restore,
    "rebuild": rebuilding.rebuild,
    "resume": recovery.resume,
    "replace": recovery.replace_version,
    "mark": lambda *_: None,  # gives a commit with nothing else to say its number
}


def apply(state: State, seq: int, entry: Row, arrays: Arrays) -> Changes:
    changes = state.changes = Changes()
    state.now, state.past.seq, state.book.changed = entry["now"], seq, changes.incidents
    OPERATIONS[entry["op"]](state, entry, arrays)
    state.past.seq = None
    return changes


def of_page(state: State, page: Page, now: float, saves: bool) -> Iterator[Entry]:
    """Apply each entry before asking for the next. A version is saved between entries, so they end where one is due."""
    if (page.notices or page.not_finite) and state.past.shard["number"] == 0:
        skipped = page.not_finite + sum(notice.skipped for notice in page.notices)
        yield {"op": "notices", "skipped": skipped, "notices": [(n.text, n.alert) for n in page.notices]}, {}
    if page.logs and state.past.shard["number"] == 0:
        digest = state.log_series().digest(page.logs, now, page.history)
        lines = sum(len(part.messages) for part in page.logs)
        yield {"op": "logs", "digest": digest, "lines": lines, "history": page.history}, {}
    index, times, values = page.index, np.rint(page.times * 1000) / 1000, page.values
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        index, times, values = index[order], times[order], values[order]
    width, start = max(len(state.series), len(set(page.series)), 1), 0
    while start < len(index):
        end = start + width * (ROWS_PER_SERIES if saves else ROWS_PER_SERIES_UNSAVED)
        rows = slice(start, start := min(end, _next_version(state, index, times, start, width)) if saves else end)
        yield _readings(state, page, index[rows], {"times": times[rows], "values": values[rows]})


def _next_version(state: State, index: NDArray[np.intp], times: NDArray[np.float64], start: int, width: int) -> int:
    """The row after the readings on which first training or scheduled retraining may next make a version."""
    records = state.series.records
    judged = records["spends"] | (records["joint"] >= 0)
    period, reached = state.watch.retrain_every or USUAL_RETRAINING, min(state.clock, times[start])
    is_young = records["readings"].max(initial=0) < FIRST_TRAINING_READINGS and (judged.any() or not len(state.series))
    boundary = (reached // period + 1) * period
    if is_young and not state.facts.version:
        boundary = times[start + _one_round(index[start : start + width]) - 1]
    first = max(start, int(np.searchsorted(times, boundary)))
    return int(np.searchsorted(times, times[first], "right")) if first < len(times) else first


def _one_round(index: NDArray[np.intp]) -> int:
    """How many rows come before any series has a second. Series need not share their times."""
    firsts = np.sort(np.unique(index, return_index=True)[1])
    return int(np.count_nonzero(firsts == np.arange(len(firsts))))


def _readings(state: State, page: Page, index: NDArray[np.intp], arrays: Arrays) -> Entry:
    used, firsts, places = np.unique(index, return_index=True, return_inverse=True)
    row_of, watch = state.inputs.row_of, state.watch
    rows = np.array([row_of.get(page.series[i], -1) for i in used.tolist()], np.int32)
    mine = np.ones(len(used), bool)
    new: dict[str, int] = {}
    counters, targets = [], []
    unknown = np.flatnonzero(rows < 0)
    for at in unknown[np.argsort(firsts[unknown])].tolist():
        key = page.series[used[at]]
        target = merged_key(key, watch.ignore_labels, watch.group_by)
        if not state.owns(target) or len(new) >= INPUTS_PER_SERIES * watch.max_series:
            mine[at] = False
            continue
        if key not in new:
            new[key] = len(new)
            counters.append(bool(page.counter[used[at]]))
            targets.append(target)
        rows[at] = -1 - new[key]
    known = recovery.earlier_lives(state, [target for target in targets if target not in state.series.row_of])
    arrays = {name: column[mine[places]] for name, column in (arrays | {"index": rows[places]}).items()}
    return {"op": "readings", "history": page.history, "new": list(new), "counters": counters, "known": known}, arrays
