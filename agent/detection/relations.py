"""How the columns of a group move together, as one linear map from a row to its features.

A row of d columns has 2d features, each in deviations: every column's distance from its mean, and its distance from
what the other columns predict. A broken correlation shows in the second half while the first stays in range.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RIDGE = 0.05  # times columns over rows: a young sample's correlations are partly chance
LEAST_RIDGE = 1e-6  # a column that copies another still has a residual to divide by
ROUNDING = 1e-12  # the deviation of a constant column, as a share of its value
WANDER = 60.0  # deviations of room for a feature whose whole sample is worth one independent reading


def _renewal(features: Floats, lag: int) -> Floats:
    """One minus each feature's correlation with itself `lag` rows before: 1 for noise, near 0 for a slow drift."""
    steps = ((features[lag:] - features[:-lag]) ** 2).mean(axis=0)
    return (steps + LEAST_RIDGE**2) / (2 * features.var(axis=0) + LEAST_RIDGE**2)


def fit(rows: Floats, means: Floats, smoothed: int, stride: int) -> tuple[Floats, Floats, Floats]:
    """Given every `stride`th row, and for each the mean of the `smoothed` rows up to it, return three things.

    The mean row; the maps (2, 2d, d) to features from a centred row and from a centred mean; and the deviation of
    each feature of a row, in its column's units.
    """
    count, columns = rows.shape
    centre = rows.mean(axis=0)
    deviation = np.maximum(rows.std(axis=0), ROUNDING * np.where(centre == 0, 1.0, np.abs(centre)))
    standard = (rows - centre) / deviation
    precision = np.linalg.inv(standard.T @ standard / count + (RIDGE * columns / count + LEAST_RIDGE) * np.eye(columns))
    gains = np.vstack([np.eye(columns), precision / np.diag(precision)[:, None]]) / deviation
    features = (rows - centre) @ gains.T
    variance = np.maximum(features.var(axis=0), LEAST_RIDGE)
    slow = (means - centre) @ gains.T
    slow_variance = np.maximum(slow.var(axis=0), variance / smoothed)
    # A feature that wanders, such as a temperature, has shown only part of its range so far.
    renewal = np.minimum(_renewal(features, 1), _renewal(slow, min(-(-smoothed // stride), count // 2)))
    units = np.sqrt([variance, slow_variance]) * (1 + WANDER / np.maximum(count * renewal, 1.0)) / (1 + WANDER / count)
    return centre, gains / units[:, :, None], units[0] * np.tile(deviation, 2)
