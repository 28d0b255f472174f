"""When a monitor is polled, as APScheduler triggers."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim

from ..config import MonitorConfig


class Crontab(BaseTrigger):
    """APScheduler's own cron trigger counts weekdays from Monday, where every crontab counts from Sunday."""

    def __init__(self, schedule: str, timezone: str) -> None:
        self._schedule, self._zone = schedule, ZoneInfo(timezone)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> Any:
        fires = next(CronSim(self._schedule, (previous_fire_time or now).astimezone(self._zone)), None)
        return fires and fires.astimezone(UTC)


def trigger_of(monitor: MonitorConfig) -> BaseTrigger:
    return Crontab(monitor.schedule, monitor.timezone) if monitor.schedule else every(monitor.every)


def every(seconds: float) -> BaseTrigger:
    return IntervalTrigger(seconds=seconds, timezone=UTC)  # pyright: ignore[reportArgumentType]  # floats work
