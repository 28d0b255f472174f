import logging
import socket

import pytest
from pydantic import ValidationError
from support.receivers import certificate, refusing_port, smtp_server

from woodward.plugins import PermanentError, RetryableError
from woodward.plugins.notifiers.email import Email
from woodward.plugins.testing import check_notifier, sample_alert, send

PASSWORD = "a made-up password"
OPTIONS = {"host": "127.0.0.1", "from": "Woodward é <woodward@example.com>", "to": "a@example.com, B <b@example.com>"}

# The server runs in this process, and its own log is not the notifier's.
logging.getLogger("mail.log").setLevel(logging.CRITICAL)
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def mailbox(tls):
    with smtp_server(PASSWORD, tls_context=tls[0], require_starttls=True) as mailbox:
        yield mailbox


@pytest.fixture
def email(mailbox, tls):
    login = {"port": mailbox.port, "username": "woodward", "password": PASSWORD, "tls": {"ca_file": tls[1]}}
    return lambda **options: Email(**OPTIONS | login | options)


def test_passes_the_kit(email):
    with refusing_port() as port:
        check_notifier(email(), failing=[email(password="the wrong password"), email(port=port)])


def test_a_groups_messages_form_a_thread_and_a_repeat_keeps_its_id(email, mailbox):
    opened, update = sample_alert(url="http://woodward.example/1"), sample_alert("updated")
    for alert in (opened, opened, update, update, sample_alert("resolved"), sample_alert(group_key="other")):
        send(email(), alert)
    ids = [message["Message-ID"] for message in mailbox.messages]
    assert (ids[0], ids[2], len(set(ids))) == (ids[1], ids[3], 4)
    assert [message["References"] for message in mailbox.messages] == [None, None, ids[0], ids[0], ids[0], None]
    first = mailbox.messages[0]
    assert (first["Subject"], first["From"]) == ("[CRITICAL] example: queue_depth is high", OPTIONS["from"])
    assert first.get_content().splitlines() == [opened.title, "", opened.text, "", opened.url]


@pytest.mark.parametrize("title", ["x\r\nBcc: c@example.com\n", "=?utf-8?q?x=0D=0ABcc:_c@example.com?=", "é" * 9999])
def test_a_title_cannot_add_a_header_or_a_recipient(email, mailbox, title):
    send(email(), sample_alert(hostile=True, title=title, text="\n.\nQUIT\n" + "x" * 5000))
    [message], [envelope] = mailbox.messages, mailbox.envelopes
    assert envelope.rcpt_tos == ["a@example.com", "b@example.com"]
    assert (message["Bcc"], message.get_content_type(), message["Subject"].isprintable()) == (None, "text/plain", True)
    assert message.get_content().splitlines()[-3:] == [".", "QUIT", "x" * 5000]


def test_a_retry_for_one_recipient_goes_only_to_that_one(email, mailbox):
    notifier, alerts = email(), [sample_alert(), sample_alert(group_key="other")]
    mailbox.refuse["b@example.com"] = "451 try later"
    for alert in alerts * 2:
        with pytest.raises(RetryableError, match=r"refused b@example.com \(451 try later\); the other 1 got"):
            send(notifier, alert)
    mailbox.refuse.clear()
    for alert in alerts:
        send(notifier, alert)
    assert [envelope.rcpt_tos for envelope in mailbox.envelopes] == [["a@example.com"]] * 2 + [["b@example.com"]] * 2


def test_an_unknown_recipient_or_a_wrong_password_is_permanent(email, mailbox):
    mailbox.refuse["b@example.com"] = "550 no such user"
    with pytest.raises(PermanentError, match="550 no such user"):
        send(email())
    with pytest.raises(PermanentError, match="535"):
        send(email(password="the wrong password"))
    assert len(mailbox.envelopes) == 1


def test_nothing_is_sent_to_an_untrusted_server_or_one_without_starttls(email, mailbox):
    with pytest.raises(RetryableError, match="CERTIFICATE_VERIFY_FAILED"):
        send(email(tls={}))
    with smtp_server() as plain:
        with pytest.raises(PermanentError, match="STARTTLS"):
            send(email(port=plain.port))
        assert not plain.envelopes + mailbox.envelopes
        send(Email(**OPTIONS, port=plain.port, security="none"))
        assert len(plain.envelopes) == 1


def test_tls_from_the_start_and_a_password_beyond_ascii(email, tls):
    with smtp_server("pässword", ssl_context=tls[0], auth_require_tls=False) as mailbox:
        send(email(port=mailbox.port, security="tls", password="pässword"))
    assert len(mailbox.envelopes) == 1


def test_a_server_that_never_greets_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(RetryableError, match=r"timed out|not finish"):
        send(Email(**OPTIONS, port=silent.getsockname()[1], timeout=0.1))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"to": "nobody"}, "not an email address"),
        ({"to": ""}, "not an email address"),
        ({"from": "a@example.com\nBcc: c@example.com"}, "not an email address"),
        ({"username": "u"}, "both `username` and `password`"),
        ({"host": "mail.example", "security": "none", "username": "u", "password": "p"}, "unencrypted"),
    ],
)
def test_bad_options_are_config_errors(options, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Email(**OPTIONS | options)
