"""What the kernels leave in a row, in words."""

from typing import Literal

from ...plugins.units import DAY, WEEK
from ..series.calendar import Calendar
from ..text import counted, duration
from . import layout
from .conditions import Decision, Evidence, Reading, Trained
from .layout import Record
from .pooling import MACHINE, METRIC

_FINDINGS = {
    **dict.fromkeys([layout.VALUE, layout.MEAN4, layout.MEAN16], "it is beyond its usual levels"),
    **dict.fromkeys([layout.STEP, layout.SURGE, layout.SHIFT], "it changed suddenly"),
    **dict.fromkeys([layout.RUN, layout.Z16, layout.Z64], "it has stayed away from what was expected"),
    **dict.fromkeys([layout.JITTER6, layout.JITTER32], "it moves much more, or much less, than it usually does"),
    layout.SHARE: "its last readings are out of proportion to what was expected",
    layout.MISSED: "a peak that usually comes at this time has not",
    layout.PEER: "it has left its peers",
    layout.Z256: "it has crept away from its old level",
}
_BASES = "", " at this time of day", " at this time of week", " at this point of its cycle"
_COMPANY = {MACHINE: "other series with its labels are off too", METRIC: "other series of its name are off too"}
_VERDICTS: dict[int, tuple[Literal["safe", "unsafe", "routine", "new_normal"], str]] = {
    layout.SAFE: ("safe", "learned {what}: too few of them were far out to hide a repeat"),
    layout.HABIT: ("safe", "learned {what}: this young series has done the like again and again"),
    layout.DENSE: ("unsafe", "left out {what}: a cluster of more than {bound} would hide a repeat"),
    layout.SCATTERED: ("unsafe", "left out {what}: with earlier ones like them, more than {bound} would hide a repeat"),
    layout.REPEATED: ("unsafe", "left out {what}: the like has come at this time before, and is no routine"),
    layout.BARRED: ("unsafe", "left out {what}: it was not to be learned"),
    layout.ROUTINE: ("routine", "learned {what} as a routine: the same keeps happening at this time of the {period}"),
    layout.NEW_NORMAL: ("new_normal", "learned {what} as the new normal: it has lasted {lasted}"),
    layout.ACCEPTED: ("new_normal", "learned the level of {what}: the operator accepted it as normal"),
}
_CAUSES: dict[int, Literal["first training", "schedule", "drift"]] = {
    layout.FIRST_TRAINING: "first training",
    layout.SCHEDULE: "schedule",
    layout.DRIFT: "drift",
}


def reading(row: Record) -> Reading:
    figures = {name: row[name].item() for name in ("time", "value", "score", "expected", "low", "high", "size")}
    return Reading(**figures, is_anomalous=True)


def evidence(change: Record) -> Evidence:
    row = change["row"]
    basis = " on such a day" if row["special"] else _BASES[row["basis"]]
    finding = ", and ".join(filter(None, [_FINDINGS.get(row["lead"]), _COMPANY.get(change["kind"])]))
    return Evidence(int(row["sample"]), basis, finding)


def routine(row: Record) -> str | None:
    return {DAY: "day", WEEK: "week"}.get(row["bound"], "month") if row["verdict"] == layout.ROUTINE else None


def training(series: str, row: Record, calendar: Calendar) -> list[Decision | Trained]:
    time, start, end, count = row[["time", "since", "until", "count"]].item()
    found: list[Decision | Trained] = []
    if row["verdict"] in _VERDICTS:
        verdict, sentence = _VERDICTS[row["verdict"]]
        words = {"what": readings(count, start, end, calendar), "lasted": duration(end - start)}
        reason = sentence.format(**words, bound=f"{row['bound']:.0f}", period=routine(row))
        found.append(Decision(series, time, verdict, start, end, count, reason))
    if row["verdict"] in (layout.NEW_NORMAL, layout.ACCEPTED):
        found.append(Trained(series, time, "new normal" if row["verdict"] == layout.NEW_NORMAL else "operator"))
    if row["trained"]:
        found.append(Trained(series, time, _CAUSES[row["trained"]]))
    return found


def readings(count: int, start: float, end: float, calendar: Calendar) -> str:
    first = calendar.written(start)
    when = f"at {first}" if start == end else f"from {first} to {calendar.written(end, start)}"
    return f"{counted(count, 'reading')} {when}"
