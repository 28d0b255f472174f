"""A JSON value and plain arrays as one compressed blob. Nothing in it can run code.

Layout, before zstd: the header's length (4 bytes, little-endian), the header (JSON: the value, and each array's name,
numpy type description and shape), then the arrays' bytes in that order.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from .errors import DamagedError

Arrays = dict[str, NDArray[Any]]

# Higher levels save a few percent on floats, at several times the cost.
LEVEL = 1


def pack(value: Any, arrays: Mapping[str, NDArray[Any]] | None = None) -> bytes:
    arrays = arrays or {}
    header = json.dumps([value, [(name, dtype_to_descr(a.dtype), a.shape) for name, a in arrays.items()]]).encode()
    data = b"".join([len(header).to_bytes(4, "little"), header, *(array.tobytes() for array in arrays.values())])
    return zstandard.ZstdCompressor(LEVEL, write_checksum=True).compress(data)


def unpack(blob: bytes) -> tuple[Any, Arrays]:
    try:
        data = zstandard.decompress(blob)
        at = 4 + int.from_bytes(data[:4], "little")
        value, layout = json.loads(data[4:at])
        arrays: Arrays = {}
        for name, description, shape in layout:
            array = np.frombuffer(data, descr_to_dtype(description), math.prod(shape), at)
            arrays[name] = array.reshape(shape).copy()
            at += array.nbytes
    except (zstandard.ZstdError, ValueError, TypeError) as error:
        raise DamagedError(f"cannot be unpacked: {error}") from None
    return value, arrays
