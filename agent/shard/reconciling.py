"""Incidents on which the book and the detector differ, settled by the series' next live readings.

The detector judges each time once, and knows nothing of history. So it may have open what no one has been told of
(`Book.unborn`), and lack what a restated reading has opened (`Book.unconfirmed`).
"""

import numpy as np

from ..detection.events import Event, Opened, Resolved
from ..detection.settings import Settings
from ..series.bands import CLEAR_DEPARTURE, departures
from ..text import number
from . import outcomes
from .state import Scores, State


def reconcile(state: State, scores: Scores, events: list[Event], group: str | None) -> list[Event]:
    """Return the events that are still to be recorded."""
    book, row_of = state.book, {group: 0} if group else state.series.row_of
    if not (places := [row_of[key] for key in book.unborn.keys() | book.unconfirmed.keys() if key in row_of]):
        return events
    opened: dict[tuple[int, str, float], Opened] = {
        (e.series, e.kind, e.time): e for e in events if isinstance(e, Opened)
    }
    ended: dict[tuple[int, str], float] = {
        (e.series, e.kind): e.time for e in reversed(events) if isinstance(e, Resolved)
    }
    confirmations = set()
    for row in np.flatnonzero(np.isin(scores.places, places)).tolist():
        place, time = int(scores.places[row]), float(scores.times[row])
        key = scores.keys[place] or ""
        for kind in book.unconfirmed.pop(key, ()):
            if (event := opened.get((place, kind, time))) is None:
                book.end(key, kind, time, "recovered", "The next reading is normal.")
                continue
            confirmations.add(id(event))
            if (incident := book.get(key, kind)) and incident["severity"] != event.severity:
                book.update(key, kind, event.severity, event.reasons[0])
        for kind in list(book.unborn.get(key, ())):
            if time < ended.get((place, kind), np.inf):
                band = float(scores.low[row]), float(scores.high[row])
                if kind == "limit" or scores.score[row] >= 1:
                    announce(state, key, kind, time, float(scores.values[row]), band)
    return [event for event in events if id(event) not in confirmations]


def announce(
    state: State, key: str, kind: str, time: float, value: float, band: tuple[float, float], edition: int = 0
) -> None:
    """Open an unborn incident, if this reading shows that it goes on."""
    unborn, settings = state.book.unborn[key][kind], state.watch.settings(key)
    details = unborn["details"]
    if kind == "limit":
        if settings.below <= value <= settings.above:
            return
        side, limit = ("above", settings.above) if value > settings.above else ("below", settings.below)
        reason = f"{number(value)} is {side} the limit of {number(limit)}."
        details = outcomes.details(state, reason, value, details["expected"], details["sample_size"])
    elif unborn["corrected"]:
        # The detector still has the value as it first came, which makes normal ones after it score high.
        if not _is_news(settings, value, *band):
            return
        reason = f"{number(value)} is outside the {number(band[0])} to {number(band[1])} expected."
        details = outcomes.details(state, reason, value, band, details["sample_size"])
    outcomes.begin(state, key, kind, time, unborn["severity"], details, edition)


def _is_news(settings: Settings, value: float, low: float, high: float) -> bool:
    centre = low / 2 + high / 2
    is_wanted = settings.direction in ("both", "up" if value > centre else "down")
    is_large = abs(value - centre) >= max(settings.min_change, settings.min_change_share * abs(centre))
    return is_wanted and is_large and departures(value, low, high) >= CLEAR_DEPARTURE
