from datetime import UTC, datetime, timedelta

from woodward.agent.daemon.triggers import Crontab, Every

THEN = datetime(2027, 1, 1, tzinfo=UTC)  # a Friday


def test_missed_runs_are_skipped_and_the_beat_is_kept():
    assert Every(15).get_next_fire_time(THEN, THEN + timedelta(days=900, seconds=1)) == THEN + timedelta(900, 15)


def test_a_schedule_follows_the_zone_and_counts_sunday_as_zero():
    assert Crontab("30 9 * * 0", "Asia/Tokyo").get_next_fire_time(None, THEN) == datetime(2027, 1, 3, 0, 30, tzinfo=UTC)
