"""What a request may say, and the service that answers it. Pages and the API take the same parameters."""

from typing import Annotated, Literal, TypeVar

from flask import g, request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from ...plugins import Severity
from ..config.mistakes import mistakes
from ..config.values import Zone
from ..errors import UserError
from ..matching import Match
from ..replays.preview import Preview, preview
from ..service import Service
from ..service.catalog import Order
from ..service.charts import USUAL_WIDTH
from ..service.finding import Wanted
from ..service.paging import Paging

A = TypeVar("A", bound="Asked")
Text = Annotated[str, Field(max_length=1000)]
Version = Annotated[int, Field(ge=1)]


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, defer_build=True)


class OfMonitor(Asked):
    monitor: Text | None = None


class OfShard(OfMonitor):
    shard: int | None = None


class Scrape(OfMonitor):
    match: Text | None = None
    """It may be repeated."""


class Paged(OfMonitor):
    page: int = Field(default=1, ge=1, le=1_000_000)
    size: int = Field(default=50, ge=1, le=1000)

    @property
    def paging(self) -> Paging:
        return Paging(self.page, self.size)


class SeriesSearch(Paged):
    q: Annotated[str, Field(max_length=200)] = ""
    order: Order = "unusual"
    ranking: Text | None = None


class Range(OfMonitor):
    start: Text | None = Field(default=None, alias="from")
    end: Text | None = Field(default=None, alias="to")
    zone: Zone | None = None

    def times(self) -> tuple[float | None, float | None]:
        return service().period(self.start, self.end, self.monitor, self.zone)


class IncidentSearch(Paged, Range):
    q: Annotated[str, Field(max_length=200)] = ""
    severity: Severity | None = None
    group: Text | None = None
    open: bool = False
    all: bool = False

    def wanted(self) -> Wanted:
        return Wanted(self.monitor, {}, self.q, self.severity, self.group, self.open, self.all, *self.times())


class OneSeries(Range):
    series: str
    machine: Text | None = None
    width: int = Field(default=USUAL_WIDTH, ge=10, le=10_000)


class OneReading(OfMonitor):
    series: str
    machine: Text | None = None
    at: Text | None = None
    replay: bool = True


class Change(OfMonitor):
    """A budget, and a rule for the series that `match`. Their values are checked as a config's are."""

    false_alarms: Text | None = None
    match: Text = "*"
    direction: Text | None = None
    min_change: Text | None = None
    min_duration: Text | None = None
    above: float | None = None
    below: float | None = None

    def previewed(self) -> Preview:
        rule = self.model_dump(exclude={"monitor", "false_alarms", "match"}, exclude_none=True)
        options = self.model_dump(include={"false_alarms"}, exclude_none=True)
        return preview(service(), self.monitor, options, rule and rule | {"match": self.match})


class Comparison(Paged, OfShard):
    old: Version | None = None
    new: Version | None = None


class VersionPage(Paged, OfShard):
    pass


class Latest(Asked):
    limit: int = Field(default=100, ge=1, le=10_000)


class Notices(Latest, OfMonitor):
    pass


class Decisions(Notices):
    series: str | None = None


class Alerts(Latest):
    state: Literal["pending", "sent", "failed", "suppressed"] | None = None


class Pin(OfShard):
    pinned: bool = True


class Retrain(OfMonitor):
    match: Match = Field(default={})


class Forget(Retrain):
    start: Text = Field(alias="from")
    end: Text = Field(alias="to")


class Silence(Asked):
    incident: Text | None = None
    match: Match = Field(default={})
    start: Text = Field(default="now", alias="from")
    until: Text
    comment: Text = ""


class Resend(Asked):
    ids: list[Text] = Field(default=[])


class SendNow(Asked):
    notifier: Text | None = None


class Session(Asked):
    remember: bool = False


def service() -> Service:
    return g.service


def query(model: type[A], strict: bool = True) -> A:
    """An empty parameter is one left out, as a form sends it. Unless `strict`, unknown ones are ignored."""
    known = {field.alias or name for name, field in model.model_fields.items()}
    return _checked(model, {k: v for k, v in request.args.items() if v and (strict or k in known)})


def body(model: type[A]) -> A:
    query(Asked)
    try:
        given = from_json(request.get_data() or b"{}")
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise UserError('the body is not a JSON object; send one, such as {"monitor": "orders"}')
    return _checked(model, given)


def _checked(model: type[A], given: dict[str, object]) -> A:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, at))}: {problem}" for at, problem in mistakes(error, model))
        raise UserError("\n".join(problems)) from None
