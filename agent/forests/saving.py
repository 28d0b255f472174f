"""The saved form of random cut forests: a packed bank and each forest's window, as one archive.

Successive shingles overlap, so each reading is stored once and the points are put together again on loading.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from . import archive, packing
from .bank import Bank
from .checks import Floats
from .compiled import Native


def encode(packed: Mapping[str, NDArray[Native]], windows: Floats) -> bytes:
    """`packed` is from `packing.pack`, and `windows` has a row for each forest: a point's values, then their times."""
    values = int(packed["shape"][1])
    shingle = windows.shape[1] - values
    readings = packed["points"].reshape(-1, shingle, values // shingle)[_unshared(packed, shingle)]
    return archive.encode({**packed, "points": readings, "windows": windows}, rising=("serials", "times", "members"))


def decode(data: bytes) -> tuple[Bank, Floats]:
    """The bank and its windows. Raises ValueError if the data is damaged."""
    arrays = archive.decode(data)
    with archive.reading():
        windows, values = arrays["windows"].astype(np.float64), int(arrays["shape"][1])
        shingle = windows.shape[1] - values
        if shingle < 1 or values % shingle or len(windows) != len(arrays["counts"]):
            raise ValueError("wrong shingle")
        ends = _unshared(arrays, shingle).sum(axis=1).cumsum()
        arrays["points"] = arrays["points"][ends[:, None] + np.arange(-shingle, 0)].reshape(-1, values)
    return packing.unpack(arrays), windows


def _unshared(arrays: Mapping[str, NDArray[Native]], shingle: int) -> NDArray[np.bool_]:
    """For each packed shingle, the readings that the one before it does not hold."""
    steps = np.diff(arrays["serials"].astype(np.int64), prepend=0)
    counts = arrays["counts"]
    steps[(counts.cumsum() - counts)[counts > 0]] = shingle
    return np.arange(shingle) >= shingle - steps[:, None]
