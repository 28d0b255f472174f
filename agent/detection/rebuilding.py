"""Putting another model under a running series: one rebuilt from its history, or one from a snapshot."""

import math
from dataclasses import replace

import numpy as np

from ...plugins.units import WEEK
from . import explanations, layout
from .conditions import Decision, History, Trained
from .layout import BINS, JUDGE_ONLY, LEARN, LEVELS, TRUST, VALUE, WARY
from .models import Models, Records


def rebuild(models: Models, slot: int, history: History, dry_run: bool) -> list[Decision | Trained]:
    """Replay a history through a blank series, guard and all. What is still going on is judged, but not learned."""
    key, frame, calendar = history.series, history.frame, models.calendar
    use = np.where(history.trusted, TRUST, np.where(history.learn, LEARN, JUDGE_ONLY))
    use[(use == LEARN) & (False if history.refused is None else history.refused)] = WARY
    is_overruled, time = (use != LEARN).any(), float(frame.times[-1])
    use[(frame.times >= (history.anomaly.since if history.anomaly else math.inf)) & (use != TRUST)] = JUDGE_ONLY
    old, new, rows = models.one(slot), models.blank(slot), models.rows(frame, use)
    models.replay(new, rows)
    period = float(frame.times[0]), time
    if not is_overruled and _is_worse(old[0], new[0]):
        what = explanations.readings(len(rows), *period, calendar)
        reason = f"kept the old model: one retrained on {what} was too young to judge, or missed the open incident"
        return [Decision(key, time, "rejected", *period, len(rows), reason)]
    ruled = rows[rows["verdict"] > layout.HABIT]
    found = (event for row in ruled for event in explanations.training(key, row, calendar))
    decisions = [replace(event, time=time) for event in found if isinstance(event, Decision)]
    kept = max(int((use != JUDGE_ONLY).sum()) - sum(d.readings for d in decisions if d.verdict == "unsafe"), 0)
    reason = f"retrained on {explanations.readings(kept, *period, calendar)}"
    if not new["limits"]["isolated"][0, VALUE]:
        reason += ", which is too few to judge by until more have come"
    if not dry_run:
        _carry_over(old[0], new[0])
        models.replace(slot, new)
        models.take_up(slot, rows[-1:], history.anomaly)
    return [*decisions, Decision(key, time, "safe", *period, kept, reason)]


def restore(models: Models, slot: int, old: Records, time: float) -> None:
    """Go on with an old model, as if its profile had been learned in the weeks up to now."""
    own = models.one(slot)[0]
    episode, profile = own["episode"].copy(), own["profile"]
    models.replace(slot, old)
    own["episode"], own["window"]["size"], own["time"] = episode, 0, time
    own["tails"][layout.LEARNING], own["pending"] = own["tails"][layout.CALIBRATED], 0  # which may hold an outage
    own["episode"]["accept_from"], own["episode"]["warned"], own["episode"]["moments"]["count"] = time, False, 0
    if profile["width"] and (weeks := math.ceil((time - old["time"].item()) / WEEK - 0.5)):
        bins = round(weeks * WEEK / profile["width"])
        for name in ("means", "states"):
            profile[name] = np.roll(profile[name], bins % BINS)
        now = math.floor((models.calendar.local(np.array([time]))[0] + profile["offset"]) / profile["width"])
        profile["states"][np.arange(now, profile["head"] + bins + 1) % BINS] = layout.EMPTY
        profile["head"], profile["count"] = min(profile["head"] + bins, now - 1), 0
        profile["first"] += bins
        own["birth"] += weeks * WEEK
        own["levels"]["used"] += weeks * WEEK


def _is_worse(old: Records, new: Records) -> bool:
    is_blind = old["limits"]["isolated"][VALUE] and not new["limits"]["isolated"][VALUE]
    return bool(is_blind or (old["episode"]["gross"] and not new["episode"]["open"]))


def _carry_over(old: Records, new: Records) -> None:
    """What the history does not hold: how long the open episode has waited, and the special days of other years."""
    new["trained"] |= old["trained"]
    if old["episode"]["open"] and new["episode"]["open"]:
        for name in ("accept_from", "warned"):
            new["episode"][name] = old["episode"][name]
    known, olds = new["levels"]["day"][: new["level_count"]], old["levels"][: old["level_count"]]
    lost = olds[(olds["day"] > 0) & ~np.isin(olds["day"], known)]
    if len(lost):
        lost["shift"] += (1 - lost["gain"]) * (old["origin"] - new["origin"])
        own = new["levels"][: new["level_count"]] if len(known) else np.array([(1, 0, 1, 0, new["time"])], layout.LEVEL)
        levels = np.concatenate([own, lost])[:LEVELS]
        new["levels"][: len(levels)], new["level_count"] = levels, len(levels)
