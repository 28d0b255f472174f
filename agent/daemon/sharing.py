"""Who should hold what. Every agent works this out alone, from the same rows, and comes to the same answer."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ...store import Row, Store
from ...store.leases import AGENT
from ...store.shards import shard_lease
from ..alerting.incidents import with_reason
from ..config import Config


def shards_of(store: Store, config: Config, now: float) -> dict[str, Row]:
    """The shards that this agent could run, by their leases' names. Incidents of shards no longer run are closed."""
    found = {}
    for name, monitor in config.monitors.items():
        own = store.shards.register(name, monitor.shards, config.machine if config.sources[name].sample.local else None)
        found |= {shard_lease(shard): shard for shard in own}
        for shard in store.shards.all(name):
            if shard["site"] == own[0]["site"] and shard["number"] >= monitor.shards:
                for incident in store.incidents.find(shard=shard["id"], only_open=True):
                    details = with_reason(incident["details"], "Its shard was removed.", resolution="retired")
                    store.incidents.close(incident, max(now, incident["opened_at"]), details)
    return found


def assign(live: Sequence[Row]) -> dict[str, str]:
    """Lease names to holders, from the leases in force. Work stays where it is unless that is uneven."""
    wants = {row["holder"]: set(row["wants"]) for row in live if row["name"].startswith(AGENT)}
    held = {row["name"]: row["holder"] for row in live}
    names = sorted(set().union(*wants.values()))
    assigned = {}
    for kind in {name.partition("/")[0] for name in names}:
        candidates = {n: sorted(a for a in wants if n in wants[a]) for n in names if n.startswith(f"{kind}/")}
        assigned |= _level(candidates, held)
    return assigned


def _level(candidates: Mapping[str, list[str]], held: Mapping[str, str]) -> dict[str, str]:
    assigned = {name: held[name] for name, able in candidates.items() if held.get(name) in able}
    load = Counter(assigned.values())
    for name in sorted(candidates.keys() - assigned.keys(), key=lambda name: (len(candidates[name]), name)):
        assigned[name] = min(candidates[name], key=load.__getitem__)
        load[assigned[name]] += 1
    for name, able in candidates.items():
        idlest = min(able, key=load.__getitem__)
        if load[idlest] + 1 < load[assigned[name]]:
            load.update({idlest: 1, assigned[name]: -1})
            assigned[name] = idlest
    return assigned
