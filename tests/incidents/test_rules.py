"""Which conditions become incidents, how severe they are, and what they say."""

import numpy as np
import pytest
from support.project import START, STEP, noise

from woodward.agent.text import iso


def incidents(project, values, **options):
    project.configure(**options)
    project.feed(values)
    project.poll(deliver=False)
    return project.rows("incidents")


def at(*rows):
    return [iso(START + STEP * row) for row in rows]


def test_an_incident_explains_itself_in_local_time(project):
    (incident,) = incidents(project, [*noise(1000), 150], timezone="Europe/Berlin")
    assert incident["reasons"][0].startswith("150 is above the 9")
    assert incident["reasons"][0].endswith("since 2026-01-04 12:20 CET.")
    assert 95 < incident["expected"][0] < 100 < incident["expected"][1] < 105
    assert (incident["sparkline"].index("█"), incident["sample_size"] > 850) == (23, True)


@pytest.mark.parametrize(("least", "severities"), [(0, ["warning"]), (1.5, []), ("60%", [])])
def test_a_constant_that_steps_is_never_critical_and_min_change_silences_it(project, least, severities):
    assert [row["severity"] for row in incidents(project, [2] * 1000 + [3] * 100, min_change=least)] == severities


@pytest.mark.parametrize(("rule", "rows"), [({"direction": "up"}, [1200, 1300]), ({"min_duration": 900}, [1003, 1303])])
def test_direction_and_min_duration_filter_what_is_announced(project, rule, rows):
    values = noise(1400)
    values[1000:1050] -= 20
    values[np.r_[1200:1202, 1300:1320]] += 20
    assert [row["opened_at"] for row in incidents(project, values, **rule)] == at(*rows)


def test_a_gross_outage_that_lasts_becomes_critical(project):
    (incident,) = incidents(project, [*noise(1000), *noise(100, 1, 109)])
    assert [reason.partition(":")[0] for reason in incident["reasons"] if "Now" in reason] == ["Now critical"]


def test_a_series_that_hovers_at_its_limit_is_one_incident(project):
    (incident,) = incidents(project, [95, 96, 80, 91, 80, 80, 80], above=90, detect=False)
    assert [incident["kind"], incident["opened_at"], incident["resolved_at"]] == ["limit", *at(0, 5)]


def test_a_joint_group_speaks_of_the_column_that_is_to_blame(project):
    disk = noise(700, 1)
    disk[650] = 120
    *_, incident = incidents(project, {"cpu": noise(700), "disk": disk}, joint=True)
    assert incident["reasons"][0].startswith("disk at 120 is above")
    assert incident["reasons"][-1].startswith("Back to normal after")
    assert (incident["value"], incident["sparkline"][-1]) == (120, "█")
