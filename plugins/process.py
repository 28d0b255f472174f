"""Runs a program for a plugin: no shell, one deadline, a size limit, and the right errors."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .errors import PermanentError, RetryableError
from .options import format_duration

STDERR_BYTES = 500
_PIPE_BYTES = 65536
# How often to look whether the program has ended while something that it started still holds its pipes open.
_LOOK_SECONDS = 0.05


def run(
    argv: Sequence[str],
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    seconds: float,
    most_bytes: int,
) -> bytes:
    """Run `argv` and return its standard output. `env`, if given, is its whole environment.

    A program that cannot be started, or that writes over `most_bytes`, raises `PermanentError`. One that fails, or
    that outlasts `seconds`, raises `RetryableError`. At either limit its whole process group is killed.
    """
    name, pipe = argv[0], subprocess.PIPE
    try:
        child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True)
    except OSError as error:
        culprit = f" ({error.filename})" if error.filename and str(error.filename) != name else ""
        raise PermanentError(
            f"cannot run {name}: {error.strerror}{culprit}; give an executable file, then each argument as its own item"
        ) from None
    except ValueError as error:
        raise PermanentError(f"cannot run {name}: {error}") from None
    output, errors = bytearray(), bytearray()
    with child:
        try:
            ended = _exchange(child, stdin, output, errors, time.monotonic() + seconds, most_bytes)
        finally:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
    # A word that the cut went through could be the end of a secret, which would no longer be recognised.
    said = " ".join(errors.decode(errors="replace").split()[len(errors) == STDERR_BYTES :])
    said = said and f": {said}"
    if len(output) > most_bytes:
        raise PermanentError(f"{name} wrote over {most_bytes:,} bytes; make it write less")
    if not ended:
        raise RetryableError(f"{name} was killed after {format_duration(seconds)}; fix it or raise `timeout`{said}")
    if status := child.wait():
        how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        raise RetryableError(f"{name} {how}{said}")
    return bytes(output)


def _exchange(
    child: subprocess.Popen[bytes], stdin: bytes, output: bytearray, errors: bytearray, deadline: float, most_bytes: int
) -> bool:
    """Feed and drain the pipes together, so that neither side blocks the other. True if the program ended in time."""
    assert child.stdin and child.stdout and child.stderr
    unsent = memoryview(stdin)
    os.set_blocking(child.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(child.stdin, selectors.EVENT_WRITE)
        pipes.register(child.stdout, selectors.EVENT_READ, output)
        pipes.register(child.stderr, selectors.EVENT_READ, errors)
        while pipes.get_map():
            if len(output) > most_bytes or time.monotonic() > deadline:
                return child.returncode is not None
            ended = child.poll() is not None
            ready = pipes.select(0 if ended else _LOOK_SECONDS)
            if ended and not ready:
                break
            for key, _ in ready:
                if key.fileobj is child.stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[:_PIPE_BYTES]) :]
                    except BrokenPipeError:  # it need not read its input
                        unsent = unsent[:0]
                    if not unsent:
                        pipes.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, _PIPE_BYTES):
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fileobj)
            del errors[:-STDERR_BYTES]
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(max(deadline - time.monotonic(), 0))
    return child.returncode is not None
