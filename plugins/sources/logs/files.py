"""Finds log files, their rotated copies among them, and reads them in whole lines."""

import bz2
import glob
import gzip
import hashlib
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from .envelopes import LONGEST_LINE
from .structured import Json
from .traces import last_entry

CHUNK = 1 << 20
HEAD, TAIL = 4096, 256
"""A file is known by this much of its start, and by this much of what was read last."""
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstandard.open,
}
NOT_TEXT = "it is binary or UTF-16; write it as UTF-8"
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)
_PACKED = r"(?:\.(?:gz|bz2|xz|zst))"
_DATE = r"[._-]\d{4}-?\d\d-?\d\d[\dT._-]*?"
# app.log.1, app.log-20260101 and app.log.old, or app.1.log and app-2026-01-01.log; any of them compressed.
_AFTER_NAME = re.compile(rf"(?:\.\d{{1,3}}|(?<=\.log)-\d+|{_DATE}|\.old)?{_PACKED}?$")
_BEFORE_SUFFIX = re.compile(rf"(?:\.\d{{1,3}}|{_DATE})(?=\.[a-z]+$)")


@dataclass(slots=True)
class File:
    path: Path
    device: int
    inode: int
    size: int
    modified: int
    """In nanoseconds."""

    @classmethod
    def at(cls, path: Path) -> "File | None":
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return cls(path, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns) if path.is_file() else None

    @property
    def packed(self) -> bool:
        return self.path.suffix in _OPENERS

    @property
    def rotated(self) -> bool:
        return live_name(self.path) != self.path

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[BinaryIO]:
        """Raises `FileNotFoundError` if another file has taken the name since it was found."""
        with self.path.open("rb") as raw:
            if os.fstat(raw.fileno()).st_ino != self.inode:
                raise FileNotFoundError(self.path)
            with _OPENERS[self.path.suffix](raw, "rb") if self.packed else raw as stream:
                stream.seek(offset)
                yield stream

    def read(self, offset: int, size: int) -> bytes:
        with self.open(offset) as stream:
            return stream.read(size)

    def before(self, offset: int, size: int = TAIL) -> bytes:
        return self.read(max(offset - size, 0), min(offset, size))


def live_name(path: Path) -> Path:
    """The name that a file had before it was rotated."""
    return path.with_name(_BEFORE_SUFFIX.sub("", _AFTER_NAME.sub("", path.name, 1), 1) or path.name)


def find(patterns: Sequence[Path], exclude: Sequence[str]) -> list[Path]:
    """What the patterns match, and what has been rotated away from a name that they would match."""
    found: set[Path] = set()
    for pattern in patterns:
        if pattern.is_dir():
            pattern = Path(glob.escape(str(pattern)), "*")
        elif pattern.exists() or (pattern.parent.is_dir() and not glob.has_magic(pattern.name)):
            pattern = Path(glob.escape(str(pattern)))
        found.update(_matches(pattern))
        for path in _matches(pattern.with_name(f"{pattern.stem}[._-]*")) if pattern.name else ():
            if Path(live_name(path).name).match(pattern.name):
                found.add(path)
    return sorted(path for path in found if not is_excluded(path, exclude))


def is_excluded(path: Path, exclude: Sequence[str]) -> bool:
    return any(name.match(pattern) for pattern in exclude for name in (path, live_name(path)))


def _matches(pattern: Path) -> Iterator[Path]:
    return map(Path, glob.iglob(str(pattern), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)


def checksum(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def is_text(head: bytes) -> bool:
    """A writer that does not append leaves zeros at the start of a truncated file; binary files have them all over."""
    return b"\0" not in head.lstrip(b"\0")[:64].rstrip(b"\0")


@dataclass(slots=True)
class Piece:
    text: str
    consumed: bytes
    """The bytes that the position moves past."""
    mid_line: bool
    """Whether it then lies within a line that is already dealt with."""
    cut: bool = False


def pieces(read: Callable[[], bytes], head: bytes, mid_line: bool, finished: bool) -> Iterator[Piece]:
    """Whole entries from what `read` returns until it is empty.

    A last line without an end waits, unless the file is `finished` or the line is a whole JSON object. CR ends
    a line only if the file's `head` has no LF.
    """
    newline = b"\r" if b"\r" in head[:-1] and b"\n" not in head else b"\n"
    data, more = b"", read()
    while more:
        data, more = data + more, read()
        if mid_line:
            end = data.find(newline) + 1
            mid_line = not end
            yield Piece("", data[: end or len(data)], mid_line)
            data = data[end or len(data) :]
        if data.startswith(b"\0"):
            zeros = len(data) - len(data.lstrip(b"\0"))
            yield Piece("", data[:zeros], False)
            data = data[zeros:]
        end = data.find(newline)
        if (len(data) if end < 0 else end) > LONGEST_LINE:
            mid_line = end < 0
            line, data = (data, b"") if mid_line else (data[: end + 1], data[end + 1 :])
            yield Piece(line[:LONGEST_LINE].decode(errors="replace"), line, mid_line, cut=True)
        end = data.rfind(newline) + 1
        if more and end:
            end = last_entry(data, end)
        elif not more and (finished or Json.record(data[end:].decode(errors="replace"))):
            end = len(data)
        if end:
            whole, data = data[:end], data[end:]
            text = (whole if newline == b"\n" else whole.replace(newline, b"\n")).decode(errors="replace")
            yield Piece(text, whole, not whole.endswith(newline))
