"""The state of one series, and what is worked out for one reading, as numpy records that compiled code reads.

    SERIES
      profile      the means of past time bins, the forecasts made of them, and the noise by hour
      levels       the levels at which the series is normal: its own, accepted ones, and those of special days
      window       the last few readings, and their running means
      tails        for each statistic, sketches of its two tails: as calibrated, and as they have learned since
      limits       what the last calibration made of those
      episode      the anomaly that is going on; `past` holds the last few gross ones

Invariants. All zeros is a series that has seen nothing. What is learned is in *own units*: the value less `origin`,
brought to the series' own level. While an episode is gross only `tails[LEARNING]` takes its readings, so the guard can
still drop them. Pairs are for the low side and the high side, and a low tail holds negated values.
"""

from typing import Any

import numpy as np

Record = Any


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


# The statistics, which statistics.py describes. Those from Z on are anchored: they can tell that an anomaly goes on.
STATISTICS = 17
VALUE, MEAN4, MEAN16, STEP, SURGE, SHIFT, MISSED, Z, Z4, PEER, RUN, Z16, SHARE, JITTER6, Z64, JITTER32, Z256 = range(17)
FORECASTS = 4
FLAT, DAILY, WEEKLY, CYCLE = range(FORECASTS)
CALIBRATED, LEARNING = range(2)
EMPTY, LEARNED, QUARANTINED = range(3)
JUDGE_ONLY, LEARN, TRUST, WARY = range(4)
"""How a reading may be used. WARY ones are learned unless they are anomalous, however long or often."""
NORMAL, ANOMALOUS, QUIET = range(3)
"""A reading's state. A quiet one looks normal, in an episode that is not over yet."""
NOTHING, SAFE, HABIT, DENSE, SCATTERED, REPEATED, BARRED, ROUTINE, NEW_NORMAL, ACCEPTED, ACCEPTING_SOON = range(11)
"""What the guard has to say on a reading."""
FIRST_TRAINING, SCHEDULE, DRIFT = range(1, 4)

# Sizes.
CENTROIDS = 16
BINS = 22 * 96  # three weeks and a day of quarter hours
HALF_HOURS = 48
RESIDUALS = 512
LAST = 9
LEVELS = 24
PAST = 8

SKETCH = record(size="i4", values=("f4", CENTROIDS + 1), weights=("f4", CENTROIDS + 1))  # the outermost first
TAILS = record(counts=("f8", STATISTICS), centres=("f8", STATISTICS), sketches=(SKETCH, (STATISTICS, 2)))
LIMITS = record(
    centre="f4",
    floor="f4",  # added to every distance from the centre, so that a tiny one is no surprise
    edges=("f4", 2),  # the usual range, as distances with the floor
    gates=("f4", 2),  # only values beyond these enter the sketches
    indices=("f4", 2),  # how heavy the tails are
    isolated="f4",  # tau * log n - 1; 0 while the statistic is too young to speak
)

PROFILE = record(
    width="f8",  # of a bin, in seconds
    offset="f8",  # added to local times, so that readings fall well inside their bins
    head="i8",  # the number of the current bin, and of the first that counts
    first="i8",
    total="f8",  # of the readings in the current bin
    count="i8",
    quarantined="?",
    flat="f8",
    bases=("f8", FORECASTS),  # for the middle of the current bin; NaN if there is none
    slopes=("f8", FORECASTS),
    biases=("f8", FORECASTS),
    errors=("f8", FORECASTS),  # mean squares
    tries=("f8", FORECASTS),
    noise="f8",  # the mean absolute residual; that at this hour; and the mean absolute step
    noise_now="f8",
    step="f8",
    missed="f8",
    long_cycle="i8",  # in bins, and in readings; 0 for none
    short_cycle="i8",
    cycle_mean="f8",
    cycle_errors=("f8", 2),  # without the short cycle, and with it
    search_at="i8",
    hours=("f4", HALF_HOURS),
    spikes=("f4", (2, HALF_HOURS, 2)),  # for each side and hour, the largest residuals of the two worst days; fading
    spikes_today=("f8", 2),  # in this hour so far
    spikes_now=("f8", 2),  # what the hours around have had twice
    hour_counts=("f4", HALF_HOURS),
    residuals=("f4", RESIDUALS),
    means=("f4", BINS),
    states=("u1", BINS),
)

# At this level, gain * expected + shift is expected, with `scale` times the noise. `day` is 0 for any day.
LEVEL = record(gain="f4", shift="f4", scale="f4", day="i4", used="f8")
MOMENTS = record(count="f8", means=("f8", 3), products=("f8", (3, 3)))  # of the expected value, the reading and time

WINDOW = record(
    size="i8",
    value="f8",
    last=("f8", LAST),  # the newest first
    last_expected=("f8", LAST),
    means=("f8", (2, 2)),  # of the readings and of what was expected: over 4 and over 16
    shares=("f8", 2),
    surge="f8",  # a mean square
    statistics=("f8", STATISTICS),
    sudden="f8",  # running means of the surprises that are pooled
    lasting="f8",
)
CLIMB = record(resets="?", is_first="?", reset_at="f8", floor="f8", low="f8", high="f8", unsteady="f8")

EPISODE = record(
    open="?",
    gross="?",
    trusted="?",
    barred="?",  # the operator has said that it is not to be learned
    warned="?",
    side="i8",  # 1 or -1
    start="f8",
    date="i8",
    end="f8",  # the last anomalous reading
    accept_from="f8",
    readings="i8",
    held="i8",  # readings up to the last anomalous one
    far="i8",
    quiet="i8",
    peak="f8",
    reach=("f8", 2),  # of z
    typical=("f8", STATISTICS),  # running means of the ratios
    moments=MOMENTS,
)
PAST_EPISODE = record(start="f8", date="i8", shift="f8", weight="f8")  # in local time

SERIES = record(
    accept_after="f8",  # NaN stands for the default
    counts_errors="?",
    heir="i8",  # readings until a model that came from a sibling has been fitted to this series
    readings="i8",
    learned="i8",
    birth="f8",
    time="f8",
    interval="f8",
    origin="f8",
    lowest="f8",  # of all its readings
    highest="f8",
    quantum="f8",  # its smallest step; 0 if it has never varied
    bounds=("f8", 2),  # a reading beyond these is wild, and counts as the bound
    expected=("f8", 2),
    pending="i8",  # readings learned since the last calibration
    trained="?",
    trained_level="f8",
    retrain_at="f8",
    level="i8",  # the one that the last reading was at; for how many readings; and how far off it they have been
    visit="i8",
    visit_offset="f8",
    level_count="i8",
    special="i8",  # the special day that `special_moments` are of
    window=WINDOW,
    climb=CLIMB,
    limits=(LIMITS, STATISTICS),
    episode=EPISODE,
    special_moments=MOMENTS,
    levels=(LEVEL, LEVELS),
    past=(PAST_EPISODE, PAST),
    tails=(TAILS, 2),
    profile=PROFILE,
)

# A reading as it comes in, and what is made of it.
ROW = record(
    slot="i4",
    series_count="i4",
    time="f8",
    local="f8",
    value="f8",
    interval="f8",
    special="i4",  # a number for each kind of special day; 0 on an ordinary one
    date="i1",  # the day of the month
    resumed="?",
    use="i1",
    rounds=("u1", 2),  # it begins a round of its machine's pool, and of its metric's
    peer="f4",  # how far its last reading was from its peers' median; NaN if it has none
    state="i1",
    lead="i1",  # the statistic that found the most
    basis="i1",  # the forecast that counted the most
    verdict="i1",
    trained="i1",
    settled="?",  # it is well into an episode
    ended="?",  # and that is over with it
    evidence="f4",
    further="f4",  # evidence of a different anomaly within an episode
    surprises=("f4", 2),  # what is new in its sudden surprise, with the side as its sign, and in its lasting one
    score="f4",
    size="f4",
    sample="i4",
    count="i4",  # with `since` and `until`: the readings that the verdict is on
    bound="f4",
    since="f8",
    until="f8",
    expected="f8",
    low="f8",
    high="f8",
)

# The policy, and the reading in hand in own units.
WORK = record(
    retrain_every="f8",
    guard="?",
    x="f8",
    step="f8",
    forecasts=("f8", FORECASTS),
    hull=("f8", 2),  # of the forecasts
    cycle="f8",
    expected="f8",
    noise="f8",
    shown="f8",  # the expected value at the level that the series is at, and the factor on its noise
    scale="f8",
    ratios=("f8", STATISTICS),  # distances from the centre over the usual range's, with their signs
    scratch=("f4", BINS),
)
