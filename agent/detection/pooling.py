"""Evidence pooled over related series, and the decision on what is worth sending.

A series is in two pools: its *machine*, the series with its labels, and its *metric*, those with its name. A pool
takes each member once in a *round*, which ends when a member comes again, so members need not share their times. Three
kinds of evidence each have a threshold of their own: a series alone, a machine, and a metric.
"""

import math
from typing import NamedTuple

import numpy as np

from ...plugins.units import HOUR
from ..forests import bank as forests
from ..forests.compiled import kernel, part
from . import threshold
from .episodes import NOTABLE, SETTLING, quiet_readings
from .expectation import ESTABLISHED
from .layout import ACCEPTING_SOON, ANOMALOUS, NORMAL, ROW, Z256, Record, record
from .settings import COOLDOWN_READINGS
from .surprise import MEMORY_READINGS

MACHINE, METRIC, ALONE = range(3)
CALM, MINOR, SENT = range(3)
OPENED_MINOR, OPENED, FURTHER, ENDED, WARNED = range(5)

FEWEST_MEMBERS = 4  # of a pool or a crowd
FLOORS = (0.5, 0.8, NOTABLE)  # the least thresholds of a machine, a metric and a series
CROWDED = 20  # series, beyond which their floor stays: the fitted threshold rises with them by itself
BELIEF = 0.1  # in the slope of a pool's tail: evidence saturates, and the highest peaks are mostly real incidents
# Each of many series has some quirk, and no tail fits them. One must be this multiple of what their peaks have over
# clean noise, whose evidence is about 1.
ABOVE_CROWD = 7.0
RIVALS = 2.0  # the belief in a pool's slope grows by this for each factor of e in the number of its like
BLAMED = 1 / 3  # a pool's alert is on the members with this share of the largest surprise
# Just after an alert, the next must be so much stronger. For slow data that fades in a night.
COOLDOWN, COOLDOWN_TIME = 2.0, 8 * HOUR
# One random cut forest holds the vectors of all a monitor's machines. Names beyond this many share dimensions.
DIMENSIONS, TREES, SAMPLE_SIZE = 64, 30, 256
REMEMBERED = 0.3  # the evidence from which the forest holds a vector: calm rounds would crowd the others out
FOREST_POWER = 0.3  # a machine's evidence is multiplied by this power of how unlike all others its vector is

MEMBER = record(
    pools=("i4", 2),
    dimension="i4",
    state="i1",
    creeps="?",  # only the slowest statistic found what is going on
    peer="f4",
    value="f8",
    counted=("i8", 2),  # the rounds that it was last counted in, by `count_rounds`
    judged=("i8", 2),  # and by `decide`
    since="f8",
    quiet="i4",
    age="i4",  # readings since it was last announced
    recent="f4",  # the fading peak of its last alert's evidence
    row=ROW,  # its last reading
)
POOL = record(
    members="i4",
    counted="i8",
    judged="i8",
    count="i4",  # members in this round, and the fading most of earlier ones: a quick member makes short rounds
    size="i4",
    total="f8",
    largest="f8",
    calm="i4",  # rounds since it was anywhere near its threshold
    raised="?",  # it has been over it since it was last calm
    fresh="?",  # and that was in this round
    over="?",
)
MONITOR = record(false_alarms="f8", share="f8", peaks=(threshold.PEAKS, 3), vector=("f4", DIMENSIONS))
CHANGE = record(what="i1", kind="i1", creeps="?", since="f8", row=ROW)


class Pools(NamedTuple):
    """`slots[starts[p] : starts[p + 1]]` are the members of pool p. Pool 0 is for series that have none."""

    monitor: Record
    members: Record
    pools: Record
    starts: Record
    slots: Record
    values: Record  # scratch, as long as `slots`


@kernel
def count_rounds(all_: Pools, rows: Record) -> None:
    """Mark the rows that begin rounds, and tell each how its series stood among its peers in the last."""
    for row in rows:
        member = all_.members[row.slot]
        for kind in (MACHINE, METRIC):
            pool = all_.pools[member.pools[kind]]
            row.rounds[kind] = member.counted[kind] == pool.counted and member.pools[kind] > 0
            if row.rounds[kind]:
                if kind == METRIC:
                    _compare_peers(all_, member.pools[kind])
                pool.counted += 1
            member.counted[kind] = pool.counted
        row.peer, member.peer, member.value = member.peer, math.nan, row.value


@part
def _compare_peers(all_: Pools, number: int) -> None:
    slots, count, current = all_.slots[all_.starts[number] : all_.starts[number + 1]], 0, all_.pools[number].counted
    for slot in slots:
        all_.values[count] = all_.members[slot].value
        count += all_.members[slot].counted[METRIC] == current
    middle = _select(all_.values[:count], count // 2) if count >= FEWEST_MEMBERS else math.nan
    for slot in slots:
        member = all_.members[slot]
        if member.counted[METRIC] == current:
            member.peer = (member.value / 2 - middle / 2) / (abs(member.value) / 2 + abs(middle) / 2 + 1e-300)


@part
def _select(values: Record, rank: int) -> float:
    """Hoare's selection, in place."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right], left, right = values[right], values[left], left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


@kernel
def decide(all_: Pools, bank: Record, rows: Record, first: int, changes: Record) -> tuple[int, int]:
    """Score rows from `first` on, until they end or `changes` may fill. Returns the next row, and the changes made."""
    count = 0
    for index in range(first, len(rows)):
        if count + 2 * len(all_.members) + 2 > len(changes):
            return index, count
        row, member = rows[index], all_.members[rows[index].slot]
        for kind in (MACHINE, METRIC):
            if row.rounds[kind]:
                _close_round(all_, bank, member.pools[kind], kind, row)
        member.row = row
        count = _decide_alone(all_, member, row, changes, count)
        if row.verdict == ACCEPTING_SOON and member.state != CALM:
            count = _change(member, WARNED, ALONE, changes, count)
        for kind in (MACHINE, METRIC):
            if member.pools[kind]:
                count = _decide_pooled(all_, bank, member, kind, row, changes, count)
        if member.state != CALM and row.state == NORMAL and member.quiet == 0:
            row.state = ANOMALOUS
        if member.state == SENT and row.state == ANOMALOUS:
            row.score = max(row.score, 1.0)
        elif member.state != SENT:
            row.score = min(row.score, 0.99)
    return len(rows), count


@kernel
def score_alone(monitor: Record, rows: Record) -> None:
    for row in rows:
        row.score += row.evidence / _threshold(monitor[0], ALONE, row, 1)


@part
def _threshold(monitor: Record, kind: int, row: Record, pool_size: int) -> float:
    """For a series alone, `pool_size` is its machine's."""
    peaks, crowd = monitor.peaks[kind], max(row.series_count, 1)
    # Among many, some first judgement is always gross. Series that were rebuilt from history are past that.
    if crowd >= FEWEST_MEMBERS and peaks.blocks < SETTLING // 2 and row.sample < ESTABLISHED:
        return math.inf
    allowed = threshold.budget(monitor.false_alarms, row.interval) * monitor.share
    tightness = threshold.budget(math.nan, row.interval) / allowed
    if kind == ALONE and crowd >= FEWEST_MEMBERS:
        # A machine's pool alerts on one gross member however often, so alone a member must be rare too.
        usual = peaks.far if pool_size >= FEWEST_MEMBERS else peaks.outer
        fitted = threshold.tightened(ABOVE_CROWD * (usual - 1), math.sqrt(tightness * monitor.share))
    else:
        # A large pool holds several smaller ones, whose members move together.
        rivals = max(crowd / pool_size, pool_size / DIMENSIONS, 1.0)
        # A young series' peaks tell more of its youth than of its tail.
        belief = min(row.sample / MEMORY_READINGS, 1.0) if kind == ALONE else BELIEF * (1 + RIVALS * math.log(rivals))
        fitted = threshold.carried_out(peaks, allowed / min(crowd, 3), belief)
    return max(threshold.tightened(FLOORS[kind], tightness * (min(crowd, CROWDED) if kind == ALONE else 1)), fitted)


@part
def _decide_alone(all_: Pools, member: Record, row: Record, changes: Record, count: int) -> int:
    monitor = all_.monitor[0]
    if not math.isnan(row.score):  # only onsets count, so that an incident is one peak
        threshold.note(monitor.peaks[ALONE], row, row.further if row.settled or member.state == SENT else row.evidence)
    bar = _threshold(monitor, ALONE, row, all_.pools[member.pools[MACHINE]].size) if row.evidence > 0 else 1.0
    row.score += row.evidence / bar
    member.age += 1
    member.recent *= max(1 - max(1 / COOLDOWN_READINGS, row.interval / COOLDOWN_TIME), 0.0)
    if row.ended:
        return count if member.state == CALM else _change(member, ENDED, ALONE, changes, count)
    if member.state == SENT:
        member.recent = max(member.recent, row.evidence * (member.age <= SETTLING))
        if row.further > bar and member.age > SETTLING:
            return _change(member, FURTHER, ALONE, changes, count)
    elif row.evidence > max(bar, COOLDOWN * member.recent) and row.state <= ANOMALOUS:
        return _change(member, OPENED, ALONE, changes, count)
    elif member.state == CALM and row.state == ANOMALOUS:
        return _change(member, OPENED_MINOR, ALONE, changes, count)
    member.quiet = (
        0 if row.state == ANOMALOUS or (row.state == NORMAL and row.evidence > NOTABLE / 2) else member.quiet + 1
    )
    if member.state != CALM and row.state == NORMAL and member.quiet >= quiet_readings(row.interval):
        return _change(member, ENDED, ALONE, changes, count)
    return count


@part
def _evidence(pool: Record) -> float:
    """A small pool is weighed as a larger one, or it would alert on one member sooner than that does alone."""
    return pool.total / math.sqrt(max(pool.size, pool.count, FEWEST_MEMBERS**2))


@part
def _decide_pooled(
    all_: Pools, bank: Record, member: Record, kind: int, row: Record, changes: Record, count: int
) -> int:
    monitor, number = all_.monitor[0], member.pools[kind]
    pool, own = all_.pools[number], abs(row.surprises[kind])
    member.judged[kind], pool.count = pool.judged, pool.count + 1
    pool.total, pool.largest = pool.total + own, max(pool.largest, own)
    if own == 0 or pool.size < FEWEST_MEMBERS:
        return count
    bar, evidence = _threshold(monitor, kind, row, pool.size), _evidence(pool)
    if kind == MACHINE and not pool.over and evidence > bar:
        evidence *= _unlikeness(all_, bank, number)
    if own >= BLAMED * pool.largest:
        row.score = max(row.score, evidence / bar)
    if pool.over:
        return _blame(member, pool, kind, changes, count)
    if evidence > bar:
        pool.over, pool.fresh, pool.raised = True, not pool.raised, True
        for slot in all_.slots[all_.starts[number] : all_.starts[number + 1]]:
            if all_.members[slot].judged[kind] == pool.judged:
                count = _blame(all_.members[slot], pool, kind, changes, count)
    return count


@part
def _blame(member: Record, pool: Record, kind: int, changes: Record, count: int) -> int:
    if abs(member.row.surprises[kind]) < BLAMED * pool.largest or member.row.ended:
        return count
    if member.state == SENT and not (pool.fresh and member.age > SETTLING):
        return count
    return _change(member, FURTHER if member.state == SENT else OPENED, kind, changes, count)


@part
def _close_round(all_: Pools, bank: Record, number: int, kind: int, row: Record) -> None:
    monitor, pool = all_.monitor[0], all_.pools[number]
    if min(pool.size, pool.count) >= FEWEST_MEMBERS and not math.isnan(row.score):
        evidence = _evidence(pool)
        if kind == MACHINE and evidence > REMEMBERED:
            evidence *= _unlikeness(all_, bank, number)
            forests.update(bank, 0, monitor.vector, row.time)
        elif kind == MACHINE:
            evidence = 0.0
        threshold.note(monitor.peaks[kind], row, evidence)
        pool.calm = 0 if pool.over or evidence > _threshold(monitor, kind, row, pool.size) / 2 else pool.calm + 1
    pool.raised &= pool.calm < SETTLING // 2
    pool.judged, pool.size, pool.count = pool.judged + 1, max(pool.count, pool.size - pool.size // 32 - 1), 0
    pool.total, pool.largest, pool.over, pool.fresh = 0, 0, False, False


@part
def _unlikeness(all_: Pools, bank: Record, number: int) -> float:
    """By the CoDisp of the machine's vector of surprises in this round, squared so that the large ones shape it."""
    vector, current = all_.monitor[0].vector, all_.pools[number].judged
    vector[:] = 0
    for slot in all_.slots[all_.starts[number] : all_.starts[number + 1]]:
        member = all_.members[slot]
        if member.judged[MACHINE] == current:
            vector[member.dimension] += member.row.surprises[MACHINE] * np.abs(member.row.surprises[MACHINE])
    held = bank.trees[0, 0].size
    return ((forests.score(bank, 0, vector) + 1) / (held + 1)) ** FOREST_POWER


@part
def _change(member: Record, what: int, kind: int, changes: Record, count: int) -> int:
    if member.state == CALM:
        member.since = member.row.since if member.row.state != NORMAL else member.row.time
        member.creeps = member.row.lead == Z256
    change = changes[count]
    change.what, change.kind, change.since, change.row = what, kind, member.since, member.row
    change.creeps = member.creeps
    if what == WARNED:
        return count + 1
    member.state = CALM if what == ENDED else MINOR if what == OPENED_MINOR else SENT
    member.quiet = member.age = 0
    if what in (OPENED, FURTHER):
        member.recent = member.row.evidence
    return count + 1
