"""Each series' last reading, score and expected range, and its open incidents, for Prometheus.

The text is written directly, around labels that are kept between scrapes, since a client library's object for each
sample would cost several times the rest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

from ...plugins import parse_series
from ...store.rows import Shard
from ..alerting.suppression import further_labels
from ..matching import matches, parse_matcher
from ..service import Service, catalog
from ..service.memory import remembered

_HELP = {
    "woodward_value": "The last reading; for a counter, its rate per second.",
    "woodward_anomaly_score": "How unusual that reading was. 1 or more is anomalous.",
    "woodward_expected_low": "The low end of the range that was expected for it.",
    "woodward_expected_high": "The high end of that range.",
    "woodward_incident_severity": "Of the series' worst open incident: 1 is info, 2 warning and 3 critical.",
}
*_OF_READINGS, _OF_INCIDENTS = _HELP
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def series_exposition(service: Service, monitor: str | None, matchers: Sequence[str]) -> str:
    lines = {name: [f"# HELP {name} {about}\n# TYPE {name} gauge\n"] for name, about in _HELP.items()}
    worst: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for (id, key), rank in catalog.worst_incidents(service).items():
        worst[id][key] = rank
    for shard in service.shards(monitor):
        rows, incidents = catalog.overview(service, shard), worst[shard["id"]]
        keys = rows.keys() | incidents.keys()
        labels = remembered(service, ("labels", shard["id"]), keys, partial(_label_texts, shard, keys))
        is_wanted = _selector(service, shard, matchers)
        # As at a failed scrape, nothing is said of readings that have stopped. A source may lag as a whole, though.
        is_failing = bool((shard["status"] or {}).get("error"))
        now = min(service.clock(), max((row["time"] or 0 for row in rows.values()), default=0))
        for key, row in () if is_failing else rows.items():
            if catalog.is_current(row, now) and is_wanted(key):
                figures = row.get("value"), row["score"], *(row["expected"] or (None, None))
                for name, figure in zip(_OF_READINGS, figures, strict=True):
                    if figure is not None:
                        lines[name].append(f"{name}{labels[key]} {figure}\n")
        for key in filter(is_wanted, incidents):
            lines[_OF_INCIDENTS].append(f"{_OF_INCIDENTS}{labels[key]} {incidents[key]}\n")
    return "".join(line for family in lines.values() for line in family)


def _selector(service: Service, shard: Shard, matchers: Sequence[str]) -> Callable[[str], bool]:
    """All matchers must fit, except that several which ask for the same label are alternatives."""
    site = {"machine": shard["site"]} if shard["site"] else {}
    further = further_labels(shard["monitor"], service.config.monitors[shard["monitor"]], site)
    groups: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    for word in filter(None, matchers):
        label, pattern = parse_matcher(word)
        groups[word if pattern.startswith("!") else label].append({label: pattern})
    return lambda key: all(any(matches(match, key, further) for match in group) for group in groups.values())


def _label_texts(shard: Shard, keys: Collection[str]) -> dict[str, str]:
    """Where two series would come out alike, as `a.b="1"` and `a_b="1"` do, `series` is the whole key."""
    parsed = {key: parse_series(key) for key in keys}
    texts = {key: _label_text(shard, name, own) for key, (name, own) in parsed.items()}
    uses = Counter(texts.values())
    return {key: text if uses[text] == 1 else _label_text(shard, key, parsed[key][1]) for key, text in texts.items()}


def _label_text(shard: Shard, series: str, own: dict[str, str]) -> str:
    labels = {"monitor": shard["monitor"], "series": series} | ({"machine": shard["site"]} if shard["site"] else {})
    for label, value in own.items():
        name = re.sub(r"\W", "_", label, flags=re.ASCII)
        while name in labels or not re.match(r"(?!__)\D", name):
            name = f"exported_{name}"
        labels[name] = value
    return "{" + ",".join(f'{k}="{v.translate(_ESCAPES)}"' for k, v in sorted(labels.items()) if v) + "}"
