"""Readings as columns, and their stored form.

Values are kept exactly and times to the millisecond. Rows are sorted by series and time; ids and times are stored as
differences and the expected band as XORs with the row before. Each column is then split into its eight byte planes,
so that zstd sees long runs in all but the noisy low bytes of the values.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from .errors import DamagedError
from .packing import LEVEL

# The band is for charts, so it is rounded to between this many and twice this many steps across its own width.
BAND_STEPS = 8
# Below this many rows, a Huffman table for each byte plane costs more than it saves.
FEWEST_FOR_OWN_TABLES = 256


class Readings(NamedTuple):
    """`low` and `high` are NaN where nothing was expected."""

    ids: NDArray[np.int64]
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        if not parts:
            return cls(np.empty(0, np.int64), *np.empty((4, 0)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Readings":
        return Readings._make(column[rows] for column in self)

    def rows_of(self, id: int) -> slice:
        """Among settled readings."""
        return slice(*np.searchsorted(self.ids, [id, id + 1]))

    def of(self, id: int) -> "Readings":
        """One series' rows, among settled readings."""
        return self.take(self.rows_of(id))

    def settled(self) -> "Readings":
        """Sorted by series and time. Of rows for one series and time, only the last given is left."""
        order = np.lexsort((self.times, self.ids))
        last = np.ones(len(order), bool)
        last[:-1] = (np.diff(self.ids[order]) != 0) | (np.diff(self.times[order]) != 0)
        return self.take(order[last])


def encode(readings: Readings) -> bytes:
    words = np.empty((5, len(readings.ids)), "<i8")
    words[0], words[1], words[2] = readings.ids, np.rint(readings.times * 1000), readings.values.view(np.int64)
    words[3:] = _rounded_band(readings).view(np.int64)
    words[:2, 1:] -= words[:2, :-1].copy()
    words[3:, 1:] ^= words[3:, :-1].copy()
    planes = words.view(np.uint8).reshape(5, -1, 8).transpose(0, 2, 1).copy().reshape(40, -1)
    compressor = zstandard.ZstdCompressor(LEVEL, write_checksum=True)
    if len(readings.ids) < FEWEST_FOR_OWN_TABLES:
        return compressor.compress(planes.data)
    stream = compressor.compressobj(planes.size)
    parts = [stream.compress(plane.data) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for plane in planes]
    return b"".join([*parts, stream.flush()])


def decode(data: bytes, wanted: NDArray[np.int64]) -> Readings:
    """The rows of the series whose ids are `wanted`, or all rows if that is empty."""
    try:
        planes = np.frombuffer(zstandard.decompress(data), np.uint8).reshape(5, 8, -1)
    except (zstandard.ZstdError, ValueError) as error:
        raise DamagedError(f"readings cannot be unpacked: {error}") from None
    words = planes.transpose(0, 2, 1).copy().view("<i8")[:, :, 0]
    np.cumsum(words[:2], axis=1, out=words[:2])
    np.bitwise_xor.accumulate(words[3:], axis=1, out=words[3:])
    if len(wanted):
        words = words[:, words[0] == wanted[0] if len(wanted) == 1 else np.isin(words[0], wanted)]
    return Readings(words[0], words[1] / 1000, *np.ascontiguousarray(words[2:]).view(np.float64))


def _rounded_band(readings: Readings) -> NDArray[np.float64]:
    band = np.array([readings.low, readings.high])
    with np.errstate(all="ignore"):
        step = np.ldexp(1.0, np.frexp((band[1] - band[0]) / BAND_STEPS)[1] - 1)
        rounded = np.rint(band / step) * step
    return np.where((band[1] > band[0]) & np.isfinite(rounded), rounded, band)
