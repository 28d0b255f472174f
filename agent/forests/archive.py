"""Plain arrays as compact bytes: a compressed .npz with no pickle in it.

Each array is stored as planes, the first byte of every value, then the second, and so on. Exponents and unused low
bits then lie together, and compress.
"""

import io
import os
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from .compiled import Native

_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    OSError,
)


class DamagedError(ValueError):
    """What was given to load is not a saved forest."""


@contextmanager
def reading() -> Generator[None]:
    """Turn whatever goes wrong with saved data into one clear error."""
    try:
        yield
    except DamagedError:
        raise
    except _DAMAGE as error:
        raise DamagedError(f"the saved forest is damaged or of another format ({error}); use another copy") from error


def encode(arrays: Mapping[str, NDArray[Native]], rising: Collection[str] = ()) -> bytes:
    """The arrays named in `rising` are stored as differences along their first axis."""
    planes = {}
    for name, array in arrays.items():
        bits = np.ascontiguousarray(array).view(f"u{array.itemsize}")
        if name in rising:
            bits = np.concatenate([bits[:1], np.diff(bits, axis=0)])
        little = np.ascontiguousarray(bits, f"<u{array.itemsize}")[..., None].view(np.uint8)
        planes[f"{name}-{array.dtype.kind}-{int(name in rising)}"] = np.ascontiguousarray(little.T)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **planes)
    return buffer.getvalue()


def decode(data: bytes) -> dict[str, NDArray[Native]]:
    arrays = {}
    with reading(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry in archive.namelist():
            name, kind, rising = entry.removesuffix(".npy").split("-")
            planes = np.lib.format.read_array(io.BytesIO(archive.read(entry)))
            bits = np.ascontiguousarray(planes.T).view(f"<u{len(planes)}")[..., 0].astype(f"u{len(planes)}")
            arrays[name] = (bits.cumsum(axis=0, dtype=bits.dtype) if int(rising) else bits).view(f"{kind}{len(planes)}")
    return arrays


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file whole, so that a crash leaves the old one or the new one."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{uuid4().hex}")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
