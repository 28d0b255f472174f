"""Log lines to what is journalled of them: counts by bucket, and what the miner learned."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from ....plugins import LogLines, series_key
from ....plugins.items import LEVELS
from ....plugins.sources.logs.own import own_lines
from ....plugins.sources.logs.requests import without_notes
from ....plugins.text import one_line
from .miner import Change, Miner
from .options import LogOptions
from .origins import Origin, origins

RANKS = {level: rank for rank, level in enumerate((None, *LEVELS))}
LEVEL_OF = list(RANKS)
WARNING = RANKS["warning"]
STRAY_LINES = 2.5
"""A change of one or two lines is never a burst."""
UNDATED_BUCKET = 0
"""Where history without a usable time is counted. It is left out of the series."""
KEPT_BUCKETS = 30
"""What a bucket is made of is remembered for so many."""
LONGEST_EXAMPLE = 500
# Numbers are counted in bins 2% wide, which add up exactly however lines are batched. Bin 0 is zero.
_BIN_WIDTH, _BIN_OF_ONE = math.log(1.02), 40_000


class Part(TypedDict):
    """The lines with one set of labels. Tables are lists of columns."""

    stream: str
    templates: list[str]
    counts: list[list[int]]
    """Bucket, index into `templates`, rank of the level, count."""
    troubles: list[tuple[str, int, float]]
    """Rows of template, rank and the first time, for warnings and worse."""
    undated: NotRequired[list[int]]
    """The bucket of the time of reading, and how many lines are in it for want of a usable time."""
    status: NotRequired[list[list[int]]]
    """Bucket, class, count."""
    fields: NotRequired[dict[str, list[list[int]]]]
    """Bucket, bin, count."""
    origins: NotRequired[list[Origin]]
    examples: NotRequired[dict[str, str]]


class Digest(TypedDict):
    now: float
    changes: list[Change]
    parts: list[Part]


def parts(
    logs: Sequence[LogLines], miner: Miner, options: LogOptions, interval: float, now: float, earliest: float | None
) -> Iterator[Part]:
    """Lines without a time, or dated before `earliest` or well after `now`, count now. History has no `earliest`."""
    mined = []
    for lines in logs:
        kept = _kept(lines.messages, options)
        messages = lines.messages if kept is None else list(compress(lines.messages, kept))
        if messages:
            # The miner is quickest on messages of one line.
            rows = miner.mine(messages if lines.status is None else without_notes(messages))
            mined.append((lines, slice(None) if kept is None else kept, messages, rows))
    # Only now are the merges known.
    for lines, kept, messages, rows in mined:
        times = np.broadcast_to(np.asarray(np.nan if lines.times is None else lines.times, float), len(lines.messages))
        times = times[kept]
        if earliest is None:
            usable, instead = times <= now + interval, UNDATED_BUCKET * interval
        else:
            usable, instead = (times >= earliest) & (times <= now + interval), max(now, earliest)
        times = np.where(usable, times, instead)
        buckets = (times // interval).astype(np.int64)
        patterns = np.flatnonzero(present := np.bincount(rows) > 0)
        index = (np.cumsum(present) - 1)[rows]
        owners = [miner.template_of(row) for row in patterns.tolist()]
        places = {template: place for place, template in enumerate(dict.fromkeys(owners))}
        templates, index = list(places), np.array([places[owner] for owner in owners])[index]
        ranks = np.zeros(len(messages), np.int64)
        if lines.levels is not None:
            ranks = ranks_of(lines.levels)[kept].astype(np.int64)
        # Where a log gives no level, the words decide.
        worded = np.array([WARNING * miner.tells_of_trouble(template) for template in templates])
        felt = np.where(ranks, ranks, worded[index])
        part = Part(
            stream=series_key("log", lines.labels),
            templates=templates,
            counts=_tally(buckets, index, ranks),
            troubles=[(templates[i], rank, time) for i, rank, time in _firsts(index, felt, times)],
        )
        if earliest is not None and not usable.all():
            part["undated"] = [int(instead // interval), int((~usable).sum())]
        fields = {name: np.asarray(values, float)[kept] for name, values in (lines.fields or {}).items()}
        if fields:
            part["fields"] = {name: _binned(buckets, values) for name, values in fields.items()}
        if lines.status is not None:
            classes = np.asarray(lines.status, np.int64)[kept] // 100
            known = (classes >= 1) & (classes <= 5)
            part["status"] = _tally(buckets[known], classes[known])
            if (known := known & (buckets >= first_kept(now, interval, earliest is None))).any():
                weights = {f"{code}xx": 1.0 * (classes == code) for code in sorted(set(part["status"][1]))}
                weights |= {f"={name}": np.nan_to_num(values, posinf=0, neginf=0) for name, values in fields.items()}
                part["origins"] = [row for m, w in weights.items() for row in origins(messages, buckets, m, w * known)]
        if options.show_lines:
            firsts = np.unique(rows, return_index=True)[1]
            latest_first = sorted(zip(firsts.tolist(), owners, strict=True), reverse=True)
            part["examples"] = {owner: one_line(messages[i], LONGEST_EXAMPLE) for i, owner in latest_first}
        yield part


def first_kept(now: float, interval: float, history: bool) -> float:
    """History alerts nobody, so only its end is needed, to compare the first live buckets with."""
    return now // interval - KEPT_BUCKETS if history else -math.inf


def ranks_of(levels: Sequence[str | None]) -> NDArray[np.uint8]:
    return np.frombuffer(bytes(map(RANKS.__getitem__, levels)), np.uint8)


def quantiles(bins: Mapping[int, int], wanted: Sequence[float]) -> list[float]:
    """Nearest-rank quantiles, each within 1% of the exact one."""
    ordered = sorted(bins)
    totals = list(accumulate(map(bins.__getitem__, ordered)))
    found = (ordered[bisect_left(totals, share * totals[-1] - 1e-9)] for share in wanted)
    return [math.copysign(math.exp((abs(code) - _BIN_OF_ONE) * _BIN_WIDTH), code) if code else 0.0 for code in found]


def _kept(messages: Sequence[str], options: LogOptions) -> NDArray[np.bool_] | None:
    def found(patterns: list[re.Pattern[str]]) -> NDArray[np.bool_]:
        return np.any([np.fromiter(map(pattern.search, messages), bool, len(messages)) for pattern in patterns], 0)

    own = own_lines(messages)
    if not (own or options.include or options.exclude):
        return None
    kept = found(options.include) if options.include else np.ones(len(messages), bool)
    kept[own] = False
    return kept & ~found(options.exclude)


def _binned(buckets: NDArray[np.int64], values: NDArray[np.float64]) -> list[list[int]]:
    known = np.isfinite(values)
    sizes = np.clip(np.abs(values[known]), 1e-300, 1e300)
    codes = np.sign(values[known]) * (np.rint(np.log(sizes) / _BIN_WIDTH) + _BIN_OF_ONE)
    return _tally(buckets[known], codes.astype(np.int64))


def _tally(*columns: NDArray[np.int64]) -> list[list[int]]:
    """The distinct rows, as columns, and a last column with how often each occurs."""
    if not len(columns[0]):
        return [[] for _ in range(len(columns) + 1)]
    lows = [column.min() for column in columns]
    shifted = [column - low for column, low in zip(columns, lows, strict=True)]
    shape = [int(column.max()) + 1 for column in shifted]
    codes, counts = np.unique(np.ravel_multi_index(shifted, shape), return_counts=True)
    rows = np.unravel_index(codes, shape)
    return [*((column + low).tolist() for column, low in zip(rows, lows, strict=True)), counts.tolist()]


def _firsts(
    index: NDArray[np.int64], ranks: NDArray[np.int64], times: NDArray[np.float64]
) -> Iterator[tuple[int, int, float]]:
    loud = np.flatnonzero(ranks >= WARNING)
    first = loud[np.unique(index[loud] * len(RANKS) + ranks[loud], return_index=True)[1]]
    first.sort()
    return zip(index[first].tolist(), ranks[first].tolist(), times[first].tolist(), strict=True)
