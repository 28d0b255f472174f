"""Local time and special days, for whole arrays of times."""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ...plugins.units import DAY
from .layout import HOLIDAYS, MONTH_ENDS, ORDINARY
from .settings import Policy

QUARTER = 900.0  # every zone changes its offset on a quarter hour
# Days after 1970 that `datetime` can hold in any zone.
FIRST_DAY, LAST_DAY = -719_000, 2_932_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Calendar:
    def __init__(self, policy: Policy) -> None:
        self._zone = ZoneInfo(policy.timezone)
        self._holidays = frozenset(policy.holidays)
        self._month_ends = policy.month_ends
        self._offset = lru_cache(4096)(self._find_offset)

    def moment(self, time: float) -> datetime:
        return (EPOCH + timedelta(seconds=min(max(time, FIRST_DAY * DAY), LAST_DAY * DAY))).astimezone(self._zone)

    def _find_offset(self, time: float) -> float:
        return (self.moment(time).utcoffset() or timedelta()).total_seconds()

    def local(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Seconds since 1970 on the local clock."""
        if self._zone.key == "UTC":
            return times
        days, where = np.unique(times // DAY * DAY, return_inverse=True)
        offsets, next_offsets = (
            np.array([self._offset(day) for day in at.tolist()])[where] for at in (days, days + DAY)
        )
        changing = np.flatnonzero(offsets != next_offsets)
        offsets[changing] = [self._offset(time) for time in (times[changing] // QUARTER * QUARTER).tolist()]
        return times + offsets

    def kinds(self, local: NDArray[np.float64]) -> NDArray[np.int8]:
        if not self._holidays and not self._month_ends:
            return np.full(len(local), ORDINARY, np.int8)
        days, where = np.unique(np.clip(local // DAY, FIRST_DAY, LAST_DAY), return_inverse=True)
        return np.array([self._kind(EPOCH.date() + timedelta(day)) for day in days.tolist()], np.int8)[where]

    def _kind(self, day: date) -> int:
        if {day.isoformat(), day.isoformat()[5:]} & self._holidays:
            return HOLIDAYS
        return MONTH_ENDS if (day + timedelta(self._month_ends)).month != day.month else ORDINARY
