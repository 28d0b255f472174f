from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.detection import DAY, HOUR, MONDAY, Watch, clock, noise

from woodward.agent.detection.settings import Policy
from woodward.agent.series.calendar import Calendar


def backups(interval, starts, minutes, days=30, seed=0, **options):
    times = clock(days * DAY // interval, interval)
    values = noise(len(times), seed)
    for start in starts:
        values[(times >= MONDAY + start) & (times < MONDAY + start + 60 * minutes)] += 40
    return Watch(**options).feed(times, values)


def sent(seen, start, end):
    return [found for found in seen.sent() if MONDAY + start <= found.time < MONDAY + end]


def nights(seen, first, last):
    return [day for day in range(first, last) if sent(seen, day * DAY + 2 * HOUR, day * DAY + 4 * HOUR)]


@pytest.mark.parametrize("first_night", [0, 15])
@pytest.mark.parametrize(("interval", "minutes"), [(300, 30), (300, 5), (30, 10), (3600, 60)])
def test_a_nightly_backup_stops_alerting_until_it_is_missing_or_runs_by_day(interval, minutes, first_night):
    jitter = np.random.default_rng(0).uniform(0, 240, 30) * (interval == 30)
    starts = [day * DAY + 2 * HOUR + jitter[day] for day in range(first_night, 30) if day != 26]
    seen = backups(interval, [*starts, 28 * DAY + 14 * HOUR], minutes)
    assert nights(seen, first_night + 5, 30) == [26]
    assert len(sent(seen, 28 * DAY + 14 * HOUR, 28 * DAY + 14 * HOUR + 600)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_new_routine_is_announced_by_its_last_alert(seed):
    seen = backups(300, [day * DAY + 2 * HOUR for day in range(20, 30)], 30, seed=seed)
    assert nights(seen, 20, 30) == [20, 21, 22]
    assert [(c.routine, (c.time - MONDAY) // DAY) for c in seen.conditions if c.routine] == [("day", 22)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("minutes", [5, 30])
@pytest.mark.parametrize("options", [{"accept_after": np.inf}, {"keys": ['requests{status="502"}']}])
def test_errors_and_what_is_never_accepted_make_no_routine(options, minutes, seed):
    seen = backups(300, [day * DAY + 2 * HOUR for day in range(20, 35)], minutes, 35, seed, **options)
    assert nights(seen, 20, 35) == list(range(20, 35))


def test_seasons_follow_the_local_clock_through_daylight_saving():
    times = clock(35 * 288, start=datetime(2026, 3, 2, tzinfo=UTC).timestamp())
    hours = np.array([datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")).hour for time in times])
    values = noise(len(times)) + 40 * (hours == 9)
    local, blind = (Watch(Policy(calendar=Calendar(zone))).feed(times, values) for zone in ("Europe/Berlin", "UTC"))
    assert sent(local, 83 * DAY, 85 * DAY) == [] != sent(blind, 83 * DAY, 85 * DAY)


def test_month_ends_are_judged_against_earlier_month_ends():
    times = clock(200, DAY)
    last = np.array([datetime.fromtimestamp(time + DAY, UTC).day == 1 for time in times])
    values, missing = noise(200) + 100 * last, int(np.flatnonzero(last)[-1])
    values[missing] -= 100
    seen = Watch(Policy(calendar=Calendar(month_ends=1))).feed(times, values)
    assert [row for row in seen.opened() if last[row]] == [missing]
    assert seen.sent(missing)[0].evidence.basis == " on such a day"


def test_the_first_of_the_month_becomes_a_routine():
    times = clock(300, DAY)
    first = np.array([datetime.fromtimestamp(time, UTC).day == 1 for time in times])
    seen = Watch().feed(times, noise(300) + 100 * first)
    assert [row for row in seen.opened() if first[row]] == np.flatnonzero(first)[:2].tolist()


@pytest.mark.parametrize("interval", [HOUR, DAY])
@pytest.mark.parametrize("seed", range(3))
def test_each_holiday_is_compared_with_its_own_earlier_years(interval, seed):
    times = clock(3 * 365 * DAY // interval, interval)
    days = np.array([f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in times])
    sale, quiet = (np.char.endswith(days, day) for day in ("11-27", "12-25"))
    values = (3 * noise(len(times), seed) - 200) * np.where(sale, 3, np.where(quiet, 0.3, 1))
    values[days == "2028-11-27"] *= 0.3
    seen = Watch(Policy(calendar=Calendar(holidays=("11-27", "12-25")))).feed(times, values)
    assert {days[row] for row in seen.opened() if sale[row] or quiet[row]} == {"2028-11-27"}


def test_outages_a_month_apart_make_no_cycle():
    values = noise(400)
    values[[40, 70]] += 60
    seen = Watch().feed(clock(400, DAY), values)
    assert seen.opened(35, 200) == [40, 70]
    assert seen.figure("expected")[71:].max() < 103
