"""Robust random cut forests for streams (Guha, Mishra, Roy and Schrijvers 2016)."""

import os
import threading
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import archive, checks, packing, saving, streams
from .bank import LIMITS, Bank, forget, new_bank, reset
from .checks import Floats
from .compiled import Native, entry

_NOTHING = np.empty(0)
_ONLY = np.empty(0, np.int64)
# Links are 32 bits wide, and there are two for each point in each tree.
_MOST_POINTS = 2**31 - 1
# Far beyond the rate at which every tree keeps just the latest points.
_MOST_DECAY = 1e6


class _Forests:
    """A bank with its shingles, input checks and a lock, since kernels release the GIL."""

    def __init__(
        self,
        models: int,
        dimensions: int,
        trees: int = 30,
        sample_size: int = 256,
        shingle: int = 1,
        decay: float | None = None,
        seed: int = 0,
        precision: DTypeLike = np.float64,
    ) -> None:
        models, dimensions = checks.whole("models", models), checks.whole("dimensions", dimensions)
        trees, shingle = checks.whole("trees", trees), checks.whole("shingle", shingle)
        sample_size = checks.whole("sample_size", sample_size, 1, _MOST_POINTS // trees)
        if decay is not None:
            decay = checks.between("decay", decay, 0, _MOST_DECAY, closed=True)
        if not any(real == precision for real in LIMITS):
            raise ValueError(f'precision is {precision!r}; give "float64" or "float32"')
        seed = checks.seed_bits(seed)
        bank = new_bank(models, dimensions * shingle, trees, sample_size, decay, precision, spans=shingle > 1)
        for model in range(models):
            reset(bank, model, checks.seed_bits(seed + model))
        self._adopt(bank, streams.new_windows(models, dimensions, shingle))

    def _adopt(self, bank: Bank, windows: Floats) -> None:
        self._bank, self._windows, self._lock = bank, windows, threading.Lock()
        self._values = int(bank.heads["dimensions"][0])
        self._dimensions = self._values // self.shingle
        self._kernel = entry(streams.run, bank, windows, np.empty((0, 0)), _ONLY, _NOTHING, _NOTHING, True)

    @property
    def dimensions(self) -> int:
        return self._dimensions

    @property
    def shingle(self) -> int:
        return self._windows.shape[2] - self._values

    @property
    def trees(self) -> int:
        return self._bank.ranks.shape[1]

    @property
    def sample_size(self) -> int:
        return self._bank.ranks.shape[2]

    @property
    def decay(self) -> float:
        return float(self._bank.heads["decay"][0])

    def _run(self, X: Floats, forests: Native, times: ArrayLike | None, scores: Floats, learns: bool) -> Floats:
        stamps = _NOTHING if times is None else _times(times, len(X))
        with self._lock:
            if not self._kernel(self._bank, self._windows, X, forests, stamps, scores, learns):
                checks.reject("X", X, LIMITS[self._bank.rows.dtype])
        return scores

    def _explain(self, X: Floats, forests: Native, member: bool, by_tree: bool = False) -> tuple[Floats, ...]:
        """CoDisp, displacement, attribution and, if `by_tree`, depths."""
        checks.finite("X", X, LIMITS[self._bank.rows.dtype])
        means, shares = np.zeros((2, len(X))), np.zeros((len(X), self._values))
        depths = np.empty((len(X) * by_tree, self.trees))
        with self._lock:
            streams.explain(self._bank, self._windows, X, forests, bool(member), means, shares, depths)
        return *means, shares.reshape(len(X), self.shingle, -1) / self.trees, depths

    def _forget(self, forests: Native, start: float, end: float) -> int:
        start = checks.between("start", start, -np.inf, np.inf, closed=True)
        end = checks.between("end", end, start, np.inf, closed=True)
        forgotten = 0
        with self._lock:
            for forest in forests:
                forgotten += forget(self._bank, forest, start, end)
                times = self._windows[forest, 0, self._values :]
                if ((start <= times) & (times <= end)).any():
                    self._windows[forest] = streams.new_windows(1, self._dimensions, self.shingle)[0]
        return forgotten

    def to_bytes(self) -> bytes:
        """Everything needed to continue bit for bit. It holds no pickle, and each reading only once."""
        with self._lock:
            packed, windows = packing.pack(self._bank), self._windows[:, 0].copy()
        return saving.encode(packed, windows)

    def _restore(self, data: bytes) -> None:
        bank, windows = saving.decode(data)
        self._adopt(bank, np.stack([windows, windows], axis=1))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        forests = cls.__new__(cls)
        forests._restore(data)
        return forests

    def save(self, path: str | os.PathLike[str]) -> None:
        archive.write(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    def __getstate__(self) -> bytes:
        return self.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._restore(state)


def _times(times: ArrayLike, count: int) -> Floats:
    stamps = checks.line("times", times)
    if len(stamps) == count:
        return stamps
    if np.ndim(times):
        raise ValueError(f"times has {len(stamps)} values for {count} points; give one for each, or a single number")
    return np.full(count, stamps[0])


class RandomCutForest(_Forests):
    """Scores and learns a stream, in O(trees * depth * dimensions * shingle) a reading.

    Each tree keeps its own sample, in which a reading's weight falls by the factor exp(-decay) at each update; None
    is 1 / (10 * sample_size). The last `shingle` readings form a point. Cuts follow scale, so a dimension with a wide
    range hides the others: normalise them first. float32 takes half the memory and resolves 7 digits.

    X is (n, dimensions), one point of shape (dimensions,), or (n,) if there is one dimension. Its rows continue the
    stream. Methods that only score leave the model, and its shingle, as they were. They score a row as one more point,
    or with `member` as it stands in the trees that already hold it.
    """

    def __init__(
        self,
        dimensions: int,
        trees: int = 30,
        sample_size: int = 256,
        shingle: int = 1,
        decay: float | None = None,
        seed: int = 0,
        precision: DTypeLike = np.float64,
    ) -> None:
        super().__init__(1, dimensions, trees, sample_size, shingle, decay, seed, precision)

    def _restore(self, data: bytes) -> None:
        super()._restore(data)
        if len(self._windows) > 1:
            raise ValueError(f"the saved data holds {len(self._windows)} models; load it with RandomCutForests")

    @property
    def seen(self) -> int:
        """The number of readings taken in."""
        return int(self._bank.heads["seen"][0])

    def fit(self, X: ArrayLike, times: ArrayLike | None = None) -> Self:
        """Start again from X alone, sampled as by `update`, and build each tree from its root."""
        other = RandomCutForest(
            self._dimensions, self.trees, self.sample_size, self.shingle, self.decay, precision=self._bank.rows.dtype
        )
        other._bank.heads["key"] = self._bank.heads["key"]
        other.update(X, times)
        with self._lock:
            self._bank, self._windows = packing.regrown(other._bank), other._windows
        return self

    def update(self, X: ArrayLike, times: ArrayLike | None = None) -> Self:
        """Learn the rows in order. `times` serve only `forget`; by default readings are numbered from 0."""
        self._run(checks.rows(X, self._dimensions), _ONLY, times, _NOTHING, True)
        return self

    def score(self, X: ArrayLike, member: bool = False) -> Floats:
        """Each row's CoDisp, from 0 to `sample_size`: how many points it displaces for each point like it."""
        X = checks.rows(X, self._dimensions)
        return self._explain(X, _ONLY, True)[0] if member else self._run(X, _ONLY, None, np.empty(len(X)), False)

    def score_and_update(self, X: ArrayLike, times: ArrayLike | None = None) -> Floats:
        """Score each row, then learn it."""
        X = checks.rows(X, self._dimensions)
        return self._run(X, _ONLY, times, np.empty(len(X)), True)

    def displacement(self, X: ArrayLike, member: bool = False) -> Floats:
        """The mean size of the sibling of each row's leaf. Unlike CoDisp, a single near neighbour masks it."""
        return self._explain(checks.rows(X, self._dimensions), _ONLY, member)[1]

    def attribution(self, X: ArrayLike, member: bool = False, by_lag: bool = False) -> Floats:
        """Shares of `score`: (n, dimensions), or with `by_lag` (n, shingle, dimensions), oldest reading first."""
        shares = self._explain(checks.rows(X, self._dimensions), _ONLY, member)[2]
        return shares if by_lag else shares.sum(axis=1)

    def depths(self, X: ArrayLike) -> Floats:
        """Shape (n, trees): the depth of each row's leaf, or where a tree lacks it, its expected depth if inserted."""
        return self._explain(checks.rows(X, self._dimensions), _ONLY, False, by_tree=True)[3]

    def forget(self, start: float, end: float) -> int:
        """Unlearn every point that holds a reading with start <= time <= end, and return how many there were."""
        return self._forget([0], start, end)

    def sample(self, tree: int) -> tuple[Floats, Floats]:
        """One tree's points, in order of arrival, and their latest times."""
        tree = checks.whole("tree", tree, 0, self.trees - 1)
        with self._lock:
            bank = self._bank
            members = bank.members[0, tree, : bank.trees["size"][0, tree]]
            members = members[np.argsort(bank.serials[0, members])]
            points = bank.rows[0, 2 * bank.nodes.shape[1] :][members, : self._values]
            return points.astype(np.float64), bank.times[0, members, -1]


class RandomCutForests(_Forests):
    """Many models of one shape, advanced by one point each in a single call.

    Model i behaves exactly as a `RandomCutForest` with seed `seed + i`. Row i of X goes to model i, or to model
    `models[i]` if that is given.
    """

    def __len__(self) -> int:
        return len(self._windows)

    def _chosen(self, models: ArrayLike | None) -> NDArray[np.int64]:
        if models is None:
            return np.arange(len(self))
        chosen = np.atleast_1d(models)
        if chosen.ndim != 1 or chosen.dtype.kind not in "iu" or not ((chosen >= 0) & (chosen < len(self))).all():
            raise ValueError(f"models is {models!r}; give a list of whole numbers from 0 to {len(self) - 1}")
        if len(np.unique(chosen)) < len(chosen):
            raise ValueError("models names a model twice; give each at most one point in a call")
        return chosen.astype(np.int64)

    def _rows(self, X: ArrayLike, models: ArrayLike | None) -> tuple[Floats, NDArray[np.int64]]:
        X, chosen = checks.rows(X, self._dimensions), self._chosen(models)
        if len(X) != len(chosen):
            raise ValueError(f"X has {len(X)} points for {len(chosen)} models; give one each, or name them in `models`")
        return X, chosen

    def update(self, X: ArrayLike, times: ArrayLike | None = None, models: ArrayLike | None = None) -> Self:
        self._run(*self._rows(X, models), times, _NOTHING, True)
        return self

    def score(self, X: ArrayLike, models: ArrayLike | None = None) -> Floats:
        X, chosen = self._rows(X, models)
        return self._run(X, chosen, None, np.empty(len(X)), False)

    def score_and_update(self, X: ArrayLike, times: ArrayLike | None = None, models: ArrayLike | None = None) -> Floats:
        X, chosen = self._rows(X, models)
        return self._run(X, chosen, times, np.empty(len(X)), True)

    def attribution(self, X: ArrayLike, models: ArrayLike | None = None) -> Floats:
        return self._explain(*self._rows(X, models), False)[2].sum(axis=1)

    def forget(self, start: float, end: float, models: ArrayLike | None = None) -> int:
        return self._forget(self._chosen(models).tolist(), start, end)
