"""The guard's decisions and the notices. A shard's commit writes them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

from sqlalchemy import ColumnElement, delete, select

from .database import Database
from .rows import DecisionNote, NoteRow, Notice
from .schema import notes

NOTICE = "notice"


class StoredDecision(DecisionNote):
    shard: int
    created_at: float


def note_row(shard: int, seq: int, now: float, note: Notice) -> NoteRow:
    """A whole row, from a notice or a decision."""
    blank = dict.fromkeys(["series", "first_time", "last_time", "readings"])
    return cast(NoteRow, {**blank, **note, "shard": shard, "seq": seq, "created_at": now})


def _agree(one: DecisionNote, other: DecisionNote) -> bool:
    """Whether they share half of the time that they cover together."""
    firsts, lasts = (one["first_time"], other["first_time"]), (one["last_time"], other["last_time"])
    return 2 * (min(lasts) - max(firsts)) >= max(lasts) - min(firsts)


class Notes:
    """Answers are newest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def notices(self, shards: Sequence[int], limit: int | None = None) -> list[NoteRow]:
        return self._newest([notes.c.shard.in_(shards), notes.c.kind == NOTICE], limit)

    def decisions(
        self,
        shards: Sequence[int],
        series: Sequence[str] = (),
        touching: tuple[float, float] | None = None,
        without: Sequence[str] = (),
        limit: int | None = None,
    ) -> list[StoredDecision]:
        """On these `series` or on all, about readings `touching` that period, and `without` those verdicts."""
        # SQLite has no statistics, and would take the index by shard for as good as the one by series.
        whose = [(notes.c.shard + 0).in_(shards), notes.c.series.in_(series)] if series else [notes.c.shard.in_(shards)]
        when = [notes.c.last_time >= touching[0], notes.c.first_time <= touching[1]] if touching else []
        return self._newest([*whose, *when, notes.c.kind.not_in([NOTICE, *without])], limit)

    def unheard(self, shard: int, decisions: Sequence[DecisionNote]) -> list[DecisionNote]:
        """Those for which no stored decision has the same verdict on the same readings, give or take the edges."""
        stored = defaultdict[tuple[str, str], list[StoredDecision]](list)
        for note in self.decisions([shard], list({one["series"] for one in decisions})) if decisions else ():
            stored[note["series"], note["kind"]].append(note)
        return [new for new in decisions if not any(_agree(old, new) for old in stored[new["series"], new["kind"]])]

    def expire(self, before: float) -> None:
        self._database.change(delete(notes).where(notes.c.created_at < before))

    def _newest(self, conditions: list[ColumnElement[bool]], limit: int | None) -> list[Any]:
        return self._database.rows(select(notes).where(*conditions).order_by(notes.c.id.desc()).limit(limit))
