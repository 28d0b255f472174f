"""The detector for a group of related columns, judged as one vector."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .blocks import Block
from .events import Event, Observations, Opened
from .explanations import Note
from .joint_block import JointBlock
from .joint_views import FINDINGS
from .keeper import Keeper
from .layout import RECENT, VIEWS
from .settings import Policy, Settings

BLAME_WORTH_NAMING = 0.15


class JointDetector(Keeper):
    """Its one series is slot 0. Where `Detector` takes values, this takes rows of shape (n, columns).

    Hard limits do not apply to a group, and special days are neither judged nor learned.
    """

    _findings = tuple(FINDINGS.get(view, "") for view in range(VIEWS))

    def __init__(self, policy: Policy, key: str, columns: list[str], settings: Settings) -> None:
        if not columns:
            raise ValueError(f"the group {key!r} has no columns; give it two or more")
        super().__init__(policy)
        self._columns = list(columns)
        self.add(0, key, settings)

    def _new_block(self) -> Block:
        return JointBlock(len(self._columns))

    def observe(self, times: ArrayLike, X: ArrayLike, crowd: ArrayLike, learn: ArrayLike) -> Observations:
        """Times strictly increase and values are finite. `low` and `high` are for each row's most blamed column."""
        rows = np.ascontiguousarray(X, np.float64)
        if rows.shape != (np.size(times), len(self._columns)):
            raise ValueError(f"X has shape {rows.shape}; give a row of {len(self._columns)} columns for each time")
        return self._feed(self._blocks, np.zeros(len(rows), np.int32), times, rows, crowd, learn)

    def _event(self, block: Block, note: Note) -> Event:
        assert isinstance(block, JointBlock)
        column = int(block.group.counts[0]["column"])
        event = self._explainer.event(note, self._columns[column])
        if not isinstance(event, Opened):
            return event
        blame = dict(zip(self._columns, block.group.blame.tolist(), strict=True))
        named = [name for name in sorted(blame, key=lambda name: -blame[name]) if blame[name] >= BLAME_WORTH_NAMING]
        shares = ", ".join(f"{name} {blame[name]:.0%}" for name in named or [self._columns[column]])
        seen = int(block.group.counts[0]["rows"])
        recent = block.group.window[np.arange(max(seen - RECENT, 0), seen) % len(block.group.window), column].tolist()
        return replace(event, reasons=[*event.reasons, f"Blame: {shares}."], recent=recent, blame=blame)
