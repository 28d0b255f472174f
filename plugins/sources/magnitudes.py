"""Units that tools change with a number's size, as from 900 ms to 1.2 s, and how they compare."""

import re
from functools import lru_cache

from ..units import DAY, HOUR, MINUTE, WEEK


def spelled(factors: dict[str, float]) -> dict[str, float]:
    return {name: factor for names, factor in factors.items() for name in names.split()}


MULTIPLES = spelled(
    {
        "k K Tsd Tsd. thousand": 1e3,
        "M MM mn Mil Mio Mio. million": 1e6,
        "G bn Bn Bil Mrd Mrd. billion": 1e9,
        "T tn Tri trillion": 1e12,
        "Quadr": 1e15,
    }
) | {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
"""Endings that are part of the number: 4.83 K is 4,830."""
SECONDS = spelled(
    {
        "ns nsec nanosecond nanoseconds": 1e-9,
        "us μs usec microsecond microseconds": 1e-6,
        "ms msec millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "m min mins minute minutes": MINUTE,
        "h hr hrs hour hours": HOUR,
        "d day days": DAY,
        "w week weeks": WEEK,
        "mon mons month months": 30 * DAY,
        "y year years": 365 * DAY,
    }
)
_PREFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "P": 1e15} | MULTIPLES
PREFIXED = r"([KMGTP]i|[numμchkKMGTP]??)(B|[Bb]ytes?|b|bits?|[bB]ps|o|p|Wh?|VA?|Ah?|Hz|J|Pa|bar|Ω|g|m|[lL])(/\w+)?"
_BASES = {"byte": "B", "bytes": "B", "Byte": "B", "Bytes": "B", "bit": "b", "bits": "b", "L": "l"}
_BASES |= {"bps": "b/s", "Bps": "B/s", "o": "B"}


@lru_cache(maxsize=1024)
def sizes(unit: str) -> dict[str, float]:
    """The unit in terms of each base that it may have: m is a metre or a minute, and B a byte or a billion."""
    found = {"": 1e9} if unit == "B" else {}
    if unit.lower() in SECONDS and unit != "W":
        found["s"] = SECONDS[unit.lower()]
    if match := re.fullmatch(PREFIXED, re.sub(r"^[mgt](?=[bB](?!ar))", lambda low: low[0].upper(), unit)):
        prefix, base, per = match.groups("")
        found[_BASES.get(base, base) + per] = _PREFIXES[prefix]
    return found


@lru_cache(maxsize=1024)
def ratio(unit: str, other: str) -> float | None:
    """How many of `other` make one `unit`; None if they measure different things."""
    ours, theirs = sizes(unit), sizes(other) if other else {"": 1.0}
    if shared := ours.keys() & theirs.keys():
        return ours[max(shared)] / theirs[max(shared)]
    return 1.0 if unit == other or (not ours and unit.removesuffix("s") == other.removesuffix("s")) else None
