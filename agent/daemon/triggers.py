"""When work is done, as APScheduler triggers.

APScheduler's own triggers list every run that was missed, which after a step of the clock can be millions. Its cron
trigger also counts weekdays from Monday, where every crontab counts from Sunday.
"""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim

from ..config import MonitorConfig


class Every(BaseTrigger):
    def __init__(self, seconds: float) -> None:
        self._period = timedelta(seconds=max(seconds, 0.001))

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> Any:
        return now + self._period - (now - (previous_fire_time or now)) % self._period


class Crontab(BaseTrigger):
    def __init__(self, schedule: str, timezone: str) -> None:
        self._schedule, self._zone = schedule, ZoneInfo(timezone)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> Any:
        fires = next(CronSim(self._schedule, now.astimezone(self._zone)), None)
        return fires and fires.astimezone(UTC)


def trigger_of(monitor: MonitorConfig) -> BaseTrigger:
    return Crontab(monitor.schedule, monitor.timezone) if monitor.schedule else Every(monitor.every)
