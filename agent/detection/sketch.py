"""A sketch of one tail: a few weighted centroids, exact at the far end, and the isolation forest over them."""

import math

import numpy as np

from ..forests.compiled import part
from ..forests.sums import bernoulli_sums
from .layout import CENTROIDS, Record

FORGOTTEN = 0.1  # the weight at which a centroid is dropped: a record lasts for about two memories


@part
def insert(sketch: Record, value: float) -> None:
    values, weights, place, rounded = sketch.values, sketch.weights, 0, np.float32(value)
    while place < sketch.size and values[place] > rounded:
        place += 1
    if place < sketch.size and values[place] == rounded:
        weights[place] += 1
        return
    for index in range(sketch.size, place, -1):
        values[index], weights[index] = values[index - 1], weights[index - 1]
    values[place], weights[place] = rounded, 1
    sketch.size += 1
    if sketch.size > CENTROIDS:
        _merge(sketch)


@part
def _merge(sketch: Record) -> None:
    """Join the neighbours that are lightest for the weight beyond them. The outermost stays."""
    values, weights = sketch.values, sketch.weights
    beyond, first, least = weights[0] + 0.0, 1, math.inf
    for index in range(1, CENTROIDS):
        share = (weights[index] + weights[index + 1]) / beyond
        beyond += weights[index]
        if share < least:
            first, least = index, share
    weights[first] += weights[first + 1]
    values[first] += (values[first + 1] - values[first]) * weights[first + 1] / weights[first]
    for index in range(first + 1, CENTROIDS):
        values[index], weights[index] = values[index + 1], weights[index + 1]
    sketch.size -= 1


@part
def fade(sketch: Record, factor: float, enough: float) -> float:
    """Age the weights, and keep `enough` of them. Returns how far out a value must be to matter."""
    size, total = sketch.size + 0, 0.0
    sketch.size = 0
    for index in range(size):
        weight = sketch.weights[index] * factor
        if weight > FORGOTTEN:
            sketch.values[sketch.size], sketch.weights[sketch.size] = sketch.values[index], weight
            sketch.size += 1
            total += weight
            if total > enough:
                return sketch.values[index] + 0.0
    return -math.inf


@part
def ranked(sketch: Record, rank: float) -> float:
    """The value with this much weight at it or beyond; the innermost, if there is less."""
    for index in range(sketch.size):
        rank -= sketch.weights[index]
        if rank <= 0:
            return sketch.values[index] + 0.0
    return sketch.values[max(sketch.size - 1, 0)] + 0.0


@part
def beyond(sketch: Record, value: float) -> tuple[int, float]:
    """The number of centroids further out than this, and their weight."""
    count, weight = 0, 0.0
    while count < sketch.size and sketch.values[count] > value:
        count, weight = count + 1, weight + sketch.weights[count]
    return count, weight


@part
def depth(sketch: Record, value: float, opposite: float, blur: float) -> float:
    """The height that a value would have in an infinite isolation forest, less 1 (Pelletier 2024, Theorem 5).

    The readings between the sketch and the `opposite` tail count as evenly spread. A value within about `blur` of a
    centroid shares its leaf, so that a common value stands higher than a rare one.
    """
    count, weight = beyond(sketch, value)
    values, size = sketch.values, sketch.size + 0
    height = bernoulli_sums(values[:size], value, count, count) - (count < size)
    height += math.log(max((value - opposite + blur) / (max(value - values[size - 1], 0.0) + blur), 1.0))
    for index in range(max(count - 1, 0), min(count + 1, size)):
        height += 2 * math.log1p(sketch.weights[index]) * blur / (blur + 4 * abs(value - values[index]))
    return height + math.log1p(weight) / 3
