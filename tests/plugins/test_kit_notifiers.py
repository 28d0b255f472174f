import base64
import contextlib
import logging
import sys
import urllib.request

import pytest
import structlog

from woodward.plugins import Notifier, PermanentError, RetryableError
from woodward.plugins.http import Http
from woodward.plugins.testing import check_notifier, notifiers, sample_alert

TOKEN = "a-made-up-token"


class Sound(Http, Notifier):
    def send(self, alert):
        self.request("POST", json={"text": alert.text})


class Swallows(Sound):
    def send(self, alert):
        with contextlib.suppress(RetryableError):
            super().send(alert)


class SendsNothing(Sound):
    def send(self, alert): ...


class GivesUp(Sound):
    def send(self, alert):
        try:
            super().send(alert)
        except RetryableError as error:
            raise PermanentError(str(error)) from None


class DropsTheWait(Sound):
    def send(self, alert):
        try:
            super().send(alert)
        except RetryableError as error:
            raise RetryableError(str(error)) from None


class StaysBroken(Sound):
    broken = False

    def send(self, alert):
        was_broken, self.broken = self.broken, True
        super().send(alert)
        if was_broken:
            raise ConnectionError("stale connection")
        self.broken = False


class NeedsAValue(Sound):
    def send(self, alert):
        self.request("POST", json=[round(incident.value) for incident in alert.incidents])


class FormatsTheTitle(Sound):
    def send(self, alert):
        self.request("POST", content=f"{alert.title} on {{}}".format(alert.monitor) + alert.title.format())


class PlainToken(Sound):
    api_key: str = TOKEN


def leaking(say):
    class Leaks(Sound):
        def send(self, alert):
            say(self.bearer_token.get_secret_value())
            super().send(alert)

    return Leaks


class EncodesItsToken(Sound):
    def send(self, alert):
        try:
            super().send(alert)
        except PermanentError:
            raise PermanentError(f"refused {base64.b64encode(TOKEN.encode())}") from None


class NoTimeout(Sound):
    def send(self, alert):
        urllib.request.urlopen(self.url.get_secret_value(), b"x").close()


def check(plugin, **options):
    check_notifier(lambda url: plugin(url=url, bearer_token=TOKEN), **options)


def test_a_sound_notifier_passes_and_logging_is_left_as_it_was():
    root = logging.getLogger()
    before = root.level, list(root.handlers)
    check(Sound)
    assert (root.level, root.handlers) == before


@pytest.mark.parametrize(
    ("plugin", "complaint"),
    [
        (Swallows, "answered 503, but send.. returned as if it had delivered"),
        (SendsNothing, "nothing reached the URL"),
        (GivesUp, "a 503 answer must raise RetryableError"),
        (DropsTheWait, "Retry-After must be passed on"),
        (StaysBroken, "after the receiver had recovered"),
        (NeedsAValue, "failed on data that stopped"),
        (FormatsTheTitle, "failed on markup"),
        (PlainToken, "declare it `api_key: SecretStr`"),
        (leaking(lambda token: logging.getLogger("mine").log(1, "with %s", token)), "appears in the log: with <the"),
        (leaking(lambda token: structlog.get_logger().debug("sending", token=token)), "appears in the log"),
        (leaking(lambda token: print(token, file=sys.stderr)), "appears in printed output"),
        (EncodesItsToken, "appears in an error"),
    ],
)
def test_a_faulty_notifier_fails(plugin, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(plugin)


def test_a_notifier_without_a_timeout_fails(monkeypatch):
    monkeypatch.setattr(notifiers, "PATIENCE", 0.01)
    with pytest.raises(AssertionError, match="outlasts its `timeout`"):
        check(NoTimeout, statuses=False)


def test_a_secret_that_is_no_option_is_looked_for_when_named():
    class Raises(Notifier):
        def send(self, alert):
            raise OSError("no login with hunter2")

    quiet = SendsNothing(url="http://127.0.0.1:1")
    with pytest.raises(AssertionError, match="appears in an error"):
        check_notifier(quiet, failing=[Raises()], secrets=["hunter2"])
    with pytest.raises(AssertionError, match="returned as if it had delivered"):
        check_notifier(quiet, failing=[quiet])


def test_samples_of_one_group_differ_in_id_and_refuse_unknown_fields():
    firing, resolved = sample_alert(monitor="orders"), sample_alert("resolved")
    assert (firing.status, resolved.status, firing.incidents[0].monitor) == ("firing", "resolved", "orders")
    assert firing.group_key == resolved.group_key and firing.id != resolved.id
    with pytest.raises(TypeError, match="no field titel"):
        sample_alert(titel="x")
