"""Readings into a bank, a batch to a call, through each forest's shingle.

`windows[f, 0]` holds forest f's last `shingle` readings, oldest first, and then their times. A time is NaN where no
reading has come yet; the first reading stands in for those values, and such a shingle is scored but not learned.
`windows[f, 1]` is a scratch copy for calls that learn nothing. `seen` counts every reading, so shingles whose serials
differ by less than `shingle` overlap.

Row i goes to forest `forests[i]`, or all rows to forest 0 if `forests` is empty.
"""

import math

import numpy as np

from .bank import Bank, learn, set_query
from .compiled import Native, kernel, step, within
from .cut_scores import codisp, holds, trace


def new_windows(forests: int, dimensions: int, shingle: int) -> Native:
    windows = np.zeros((forests, 2, shingle * (dimensions + 1)))
    windows[:, :, shingle * dimensions :] = np.nan
    return windows


@step
def _push(bank: Bank, windows: Native, forest: int, X: Native, row: int, time: float, copy: int, fresh: bool) -> None:
    """Shift a reading into a window, and make the window the query."""
    window, dimensions = windows[forest, copy], X.shape[1]
    values = bank.heads[forest]["dimensions"] + 0
    if copy and fresh:
        for index in range(len(window)):
            window[index] = windows[forest, 0, index]
    if math.isnan(window[-1]):
        for index in range(values):
            window[index] = X[row, index % dimensions]
    for index in range(values - dimensions):
        window[index] = window[index + dimensions]
    for index in range(dimensions):
        window[values - dimensions + index] = X[row, index]
    for index in range(values, len(window) - 1):
        window[index] = window[index + 1]
    window[-1] = time
    set_query(bank, forest, window)


@kernel
def run(bank: Bank, windows: Native, X: Native, forests: Native, times: Native, scores: Native, learns: bool) -> bool:
    """Score each row unless `scores` is empty, then learn it if `learns`. False, with nothing done, if X is invalid."""
    if not within(X, bank.heads[0]["limit"]):
        return False
    for row in range(len(X)):
        forest = forests[row] if len(forests) else 0
        head = bank.heads[forest]
        time = times[row] if len(times) else float(head["seen"])
        _push(bank, windows, forest, X, row, time, 1 - learns, row == 0 or len(forests) > 0)
        spanned = windows[forest, 0, head["dimensions"] :]
        if len(scores):
            scores[row] = codisp(bank, forest)
        if learns and math.isnan(spanned[0]):
            head["seen"] += 1
        elif learns:
            first = last = time
            for other in spanned:
                first, last = min(first, other), max(last, other)
            learn(bank, forest, first, last)
    return True


@kernel
def explain(
    bank: Bank, windows: Native, X: Native, forests: Native, member: bool, means: Native, shares: Native, depths: Native
) -> None:
    """Add each row's CoDisp and displacement to `means` and its attribution to `shares`; fill any `depths`."""
    trees = bank.trees.shape[1]
    for row in range(len(X)):
        forest = forests[row] if len(forests) else 0
        _push(bank, windows, forest, X, row, 0.0, 1, row == 0 or len(forests) > 0)
        for tree in range(trees):
            added = 0 if member and holds(bank, forest, tree) else 1
            collusive, displacement, depth = trace(bank, forest, tree, added, shares[row])
            means[0, row] += collusive / trees
            means[1, row] += displacement / trees
            if len(depths):
                depths[row, tree] = depth
