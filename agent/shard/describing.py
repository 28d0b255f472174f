"""What an alert will need to know of an incident. Notifiers work from the store, so it goes into the details."""

from ..incidents.records import is_worse
from .state import State

# What a request was for says more than where it went, and that more than its message.
_KINDS = "path", "upstream", "message"


def explain(state: State) -> None:
    """Give a log's changed incidents their causes, and mark mirrors.

    A series is as severe as its mirrors: the loss of all 2xx responses is told as the rise of 5xx.
    """
    if not (logs := state.logs):
        return
    incidents, episodes = state.tracker.open, state.tracker.episodes
    since = {key: own["anomaly"].since for key, own in episodes.items() if "anomaly" in own and state.logs_of(key)}
    rows = {key: row for key in since if (row := incidents.get(key, "anomaly")) and not row["minor"]}
    if not any(row["id"] in incidents.changed for row in rows.values()):
        return
    for key, leader in logs.mirrors(rows, min(since[key] for key in rows)).items():
        mirror, led = rows[key], rows[leader]
        if "mirrors" not in mirror["details"]:
            mirror["details"] = {**mirror["details"], "mirrors": leader}
            incidents.changed[mirror["id"]] = mirror
        if is_worse(mirror["severity"], led):
            news = f"Now {mirror['severity']}, as is the change in the {logs.describe(key).name} that comes with it."
            incidents.update(led, news, mirror["severity"])
    for key, row in rows.items():
        # When all has gone, the largest paths are no more to blame than the rest.
        if row["id"] in incidents.changed and row["details"]["value"] and (found := logs.causes(key, since[key])):
            found.sort(key=lambda cause: _KINDS.index(cause.kind))
            causes = [f"{cause.kind} {cause.name} ({cause.share:.0%})" for cause in found]
            row["details"] = {**row["details"], "causes": causes}
