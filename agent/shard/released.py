"""All that is known of format 1, the snapshots and journal entries of the first release.

Its detector's running state is never read. The rest is brought into the present form, its journal is replayed on
blank models, and a `Resume` then has the models rebuilt from history.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.recfunctions import rename_fields, repack_fields

from ...store import Store
from ...store.packing import Arrays, unpack
from ...store.rows import Shard
from ..detection.conditions import History
from ..detection.settings import Policy, Settings
from ..series.frame import Floats, Frame
from ..series.records import blank_series
from .entries import Entry, Mark, from_json

FORMAT = 1
BLOCK = 256
RINGS = (1, 768, 696), (0, 0, 768)  # of weeks and of days: each one's number, its first bin and its size
MADE_UP = 40_000  # readings, at most


def is_released(shard: Shard) -> bool:
    """Whether its last commit was of this format. Every later one leaves its periods in the shard's row."""
    return shard["seq"] > 0 and shard.get("periods") is None


def state(saved: Any, arrays: Arrays) -> tuple[Any, Arrays]:
    """The block `state`, in the present format. Its incidents are left out, for the store's table has them."""
    facts = saved["facts"]
    facts["periods"] = [{"said_at": 0.0, "incident": None} | period for period in facts.pop("ranges")]
    tracker = {"open": [], "episodes": [], "openings": saved["book"]["openings"]}
    records = {
        "inputs": rename_fields(repack_fields(arrays["inputs"]), {"gap": "interval"}),
        "series": rename_fields(repack_fields(arrays["series"]), {"gap": "round_width", "spends": "judged"}),
    }
    groups = {f"{place}/record": blank_series() for place in range(len(saved["groups"]))}
    return saved | {"tracker": tracker}, arrays | records | groups


def models(saved: Any, block: Callable[[str], Arrays]) -> Callable[[str], Arrays]:
    """Its models, as blocks that `Detector.restore` takes: for a rollback to an old version, or an import of one.

    They are trained on readings made up to fit what the old ones knew. `saved` is the JSON of its block `state`.
    `model/N` is of the N-th 256 of `saved["series"]`, and `joint/N/model` of the N-th of `saved["groups"]`.
    """
    from ..detection.detector import Detector  # loads the forests

    detector, intervals, read = Detector(Policy(guard=False)), block("state")["series"]["gap"], lru_cache(1)(block)

    def train(key: str, times: Floats, values: Floats, interval: float) -> None:
        ones = np.ones(len(times), np.int32)
        frame = Frame(0 * ones, times, values, np.full(len(times), interval), ones == 0, ones)
        detector.rebuild([History(key, frame, ones == 1, ones == 0, None)] if len(times) and interval else [])

    for slot, key in enumerate(saved["series"]):
        if key is not None:
            detector.add(key, slot, Settings())
            model = {name: array[slot % BLOCK :][:1] for name, array in read(f"model/{slot // BLOCK}").items()}
            if len(model["origin"]) and intervals[slot]:
                train(key, *_made_up(model, float(intervals[slot]), saved["clock"]), intervals[slot])
    for place, group in enumerate(saved["groups"]):
        if columns := group["columns"]:
            detector.add_group(group["name"], columns, Settings())
            model = block(f"joint/{place}/model")
            rows = model["sample"][: model["sampled"][0]]
            rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
            interval = float(np.median(np.diff(rows[:, 0]))) if len(rows) > 1 else 0.0
            train(group["name"], rows[:, 0], rows[:, 1 : 1 + len(columns)], interval)
    return dict(detector.dump()).__getitem__


def _made_up(model: Arrays, interval: float, clock: float) -> tuple[Floats, Floats]:
    """Local times, and values that fill each bin of its seasons; or without seasons, values drawn from its levels."""
    random, widths, heads = np.random.default_rng(0), model["rings.width"][0], model["rings.head"][0]
    end = (heads[1] + 1) * widths[1] if widths[1] else clock
    times = np.arange(MADE_UP, 0, -1, dtype=np.float64) * -interval + float(end)
    values = np.full(len(times), np.nan)
    for ring, first, size in RINGS:
        if widths[ring]:
            bins = (times // widths[ring]).astype(np.int64)
            places = first + bins % size
            is_known = (bins > heads[ring] - size) & (bins <= heads[ring]) & (model["states"][0, places] == 1)
            low, high = model["lows"][0, places], model["highs"][0, places]
            reach = np.sqrt(2 * np.log(max(widths[ring] / interval, 1.5)))  # about the largest of so many normal draws
            within = np.clip(random.normal(size=len(times)) / reach, -1, 1)
            values = np.where(is_known, (low + high) / 2 + within * (high - low) / 2, values)
    levels, counts = (model[f"tables.{name}"][0, 0, : model["tables.size"][0, 0]] for name in ("values", "counts"))
    if np.isfinite(values).sum() < counts.sum() / 4 and (count := min(int(counts.sum()), MADE_UP)):
        values[:-count], values[-count:] = np.nan, random.choice(levels, count, p=counts / counts.sum(dtype=np.float64))
    is_known = np.isfinite(values)
    return times[is_known], model["origin"][0] + model["unit"][0] * values[is_known]


def entries(
    store: Store, shard: Shard, journal: Iterable[bytes], first_ids: Iterable[int], next_id: int
) -> Iterator[tuple[Entry, float]]:
    """The journal after a snapshot, whose series had `first_ids`, as entries of the present format.

    Readings name their inputs by row, and which rows were free depended on the old detector. So if any series has
    retired since the snapshot they are left out, and `Resume` finds in history how far each series had got.
    """
    known = set(first_ids)
    lives = [life for life in store.history.lives_in(shard["id"]) if life["id"] in known or life["id"] >= next_id]
    rows_hold = all(life["ended_at"] is None for life in lives)
    for data in journal:
        fields, arrays = unpack(data)
        rows_hold &= fields["op"] != "resume"
        for incident in fields["incidents"] if fields["op"] == "accept" else ():
            # A blank model has nothing open, so an incident is accepted as far as it had come when it was closed.
            for stored in store.incidents.starting_with(incident["id"]):
                incident["resolved_at"] = stored["resolved_at"]
        is_left_out = fields["op"] in ("resume", "rebuild") or (fields["op"] == "readings" and not rows_hold)
        yield Mark() if is_left_out else from_json(fields | arrays), fields["now"]
