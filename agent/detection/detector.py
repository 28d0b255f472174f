"""The detector for all the single series of a monitor's shard."""

import numpy as np
from numpy.typing import ArrayLike

from .blocks import BLOCK
from .events import Observations
from .keeper import Keeper

__all__ = ["BLOCK", "Detector"]


class Detector(Keeper):
    """Series live in slots, which are small dense integers. Results do not depend on how rows are cut into calls."""

    def observe(
        self, slots: ArrayLike, times: ArrayLike, values: ArrayLike, crowd: ArrayLike, learn: ArrayLike
    ) -> Observations:
        """Judge rows of many series. For each series, times strictly increase and values are finite.

        `crowd` is how many series share the budget at each row. A row whose `learn` is False is judged only.
        """
        return self._feed(self._blocks, slots, times, np.asarray(values, np.float64), crowd, learn)
