"""The sums of Theorem 5 at many points, in time and memory that grow linearly.

Each term has the form mass / distance. Since 1 / d^p is the integral of exp(p s - d e^s) over all s, for p = 1 or 2,
and the trapezoid rule on that integral converges geometrically, a few hundred decaying exponentials replace it to
about 13 digits. A sum of exponentials moves from one point to the next with one multiplication each.
"""

import math

import numpy as np

from .checks import Floats
from .compiled import Native, kernel, summing

# The trapezoid rule's step; its error is about exp(-pi^2 / step).
_STEP = 0.25
# The integral is cut where what is left of it is below exp(-_TAIL).
_TAIL = 36.0
# Following one exponential over one point costs about as much as this many plain terms.
_SWEEP_COST = 24
# Beyond this, e^s overflows.
_MOST_EXPONENT = 700.0
_NEGLIGIBLE = 1e-30


def gap_sums(values: Floats, at: Floats, masses: Floats | None = None, power: int = 1) -> Floats:
    """At each point, the sum over the gaps of (mass / distance from the point to the gap's far end) ** power.

    `values` and `at` ascend strictly. A gap's mass is its width, or `masses`. Without `masses`, a point that is not
    one of the values splits its gap, and each part that ends at a value counts 1.
    """
    own = np.diff(values) if masses is None else masses
    mirror = [-values[::-1], -at[::-1], own[::-1].copy()]
    total = _from_below(values, at, own, power) + _from_below(mirror[0], mirror[1], mirror[2], power)[::-1]
    if masses is not None:
        return total
    # The gaps that were summed lie wholly on one side.
    apart = values[np.minimum(np.searchsorted(values, at), len(values) - 1)] != at
    return total + (apart & (at > values[0])) + (apart & (at < values[-1]))


def _from_below(values: Floats, at: Floats, masses: Floats, power: int) -> Floats:
    """The part of `gap_sums` from gaps that end at or below each point."""
    sums, counts = np.zeros(len(at)), np.maximum(np.searchsorted(values, at, side="right") - 1, 0)
    if counts[-1] == 0:
        return sums
    lowest = -math.log(max(at[-1], values[-1]) - values[0]) - _TAIL
    highest = math.log(_TAIL + 4) - math.log(np.diff(values).min())
    steps = np.arange(math.floor(lowest / _STEP), math.ceil(highest / _STEP) + 1) * _STEP
    if max(-lowest, highest) < _MOST_EXPONENT and _SWEEP_COST * len(steps) * (len(values) + len(at)) < counts.sum():
        _sweep(values, at, counts, masses, power, np.exp(steps), np.zeros(len(steps)), sums)
    else:
        _term_by_term(values, at, counts, masses, power, sums)
    return sums


@kernel
def _term_by_term(values: Native, at: Native, counts: Native, masses: Native, power: int, sums: Native) -> None:
    for index in range(len(at)):
        sums[index] = _terms(values[: counts[index]], masses, at[index], power)


@summing
def _terms(values: Native, masses: Native, x: float, power: int) -> float:
    total = 0.0
    for index in range(len(values)):
        term = masses[index] / (x - values[index])
        total += term * term if power == 2 else term
    return total


@kernel
def _sweep(
    values: Native, at: Native, counts: Native, masses: Native, power: int, rates: Native, state: Native, sums: Native
) -> None:
    """`state` holds each exponential's sum over the gaps passed so far, as seen from the end of the last."""
    passed = 0
    for index in range(len(at)):
        while passed < counts[index]:
            width = values[passed + 1] - values[passed]
            for k in range(len(rates)):
                term = masses[passed] * rates[k]
                kept = _decay(width * rates[k])
                state[k] = (state[k] + (term * term if power == 2 else term)) * kept if kept > 0 else 0.0
            passed += 1
        if passed:
            beyond = at[index] - values[passed]
            for k in range(len(rates)):
                sums[index] += _STEP * state[k] * _decay(beyond * rates[k])


@summing
def _decay(exponent: float) -> float:
    """exp(-exponent), most of which are too near 1 or 0 to need the library."""
    if exponent < 1e-4:
        return 1 - exponent * (1 - exponent * (1 / 2 - exponent / 6))
    return math.exp(-exponent) if exponent < 2 * _TAIL else 0.0


@kernel
def add_bernoullis(chances: Native, distribution: Native) -> int:
    """Write the distribution of a sum of independent Bernoullis into zeros, and return its length."""
    distribution[0], length = 1.0, 1
    for chance in chances:
        for k in range(length, 0, -1):
            distribution[k] = distribution[k] * (1 - chance) + distribution[k - 1] * chance
        distribution[0] *= 1 - chance
        if distribution[length] > _NEGLIGIBLE:
            length += 1
        else:
            distribution[length] = 0.0
    return length
