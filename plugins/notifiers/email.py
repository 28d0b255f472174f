"""Alerts as email."""

import base64
import contextlib
import hashlib
import smtplib
from email.message import EmailMessage
from email.utils import formataddr, getaddresses, parseaddr
from functools import cached_property
from typing import Literal, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from .. import Alert, Notifier, PermanentError, RetryableError, SecretStr
from ..http import Tls
from ..options import Names
from ..text import headline, one_line, plain

PORTS = {"starttls": 587, "tls": 465, "none": 25}
LONGEST_SUBJECT = 200
LONGEST_TEXT = 50_000
REMEMBERED_ALERTS = 1000


class Email(Notifier):
    """Sends each alert as a plain-text email. The messages about one group of incidents form a thread."""

    host: str = Field(min_length=1)
    """The SMTP server."""
    port: int | None = Field(default=None, gt=0, lt=2**16)
    """Default: 587 for `starttls`, 465 for `tls` and 25 for `none`."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """With `starttls`, nothing is sent to a server that does not offer it."""
    sender: str = Field(validation_alias=AliasChoices("from", "sender"))
    """The sender, as `woodward@example.com` or `Woodward <woodward@example.com>`."""
    to: Names = Field(min_length=1)
    """One recipient, or a list."""
    username: str | None = None
    """For logging in to the server."""
    password: SecretStr | None = None
    """For logging in to the server."""
    tls: Tls = Field(default_factory=Tls)
    """`ca_file`, `cert_file`, `key_file` and `verify`."""

    @cached_property
    def _reached(self) -> dict[str, set[str]]:
        """By alert, the recipients who have it while others do not, so that a retry for one does not go to all."""
        return {}

    @field_validator("to")
    @classmethod
    def _are_addresses(cls, to: list[str]) -> list[str]:
        return [address for text in to for address in _addresses(text)]

    @field_validator("sender")
    @classmethod
    def _is_address(cls, sender: str) -> str:
        first, *others = _addresses(sender)
        if others:
            raise ValueError("must be one address")
        return first

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("needs both `username` and `password`, or neither")
        if self.password and self.security == "none" and self.host not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("would send its password unencrypted; set `security` to starttls or tls")
        return self

    def send(self, alert: Alert) -> None:
        reached = self._reached.get(alert.id, set())
        recipients = [address for _, address in map(parseaddr, self.to) if address not in reached]
        server = f"{self.host}:{self.port or PORTS[self.security]}"
        try:
            refused = self._transmit(self._message(alert), recipients)
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
            recipients = list(refused)  # after a 421 the rest were never tried
        except smtplib.SMTPResponseException as error:
            raise _refusal(f"{server} answered {_reply(error.smtp_code, error.smtp_error)}", error.smtp_code) from None
        except smtplib.SMTPNotSupportedError as error:
            raise PermanentError(f"{server}: {error} Check `port`, `security` and `username`") from None
        except OSError as error:
            raise RetryableError(f"no answer from {server}: {error}; check `port`, `security` and `tls`") from None
        self._reached.pop(alert.id, None)
        if refused:
            reached = self._reached[alert.id] = reached | (set(recipients) - refused.keys())
            if len(self._reached) > REMEMBERED_ALERTS:
                del self._reached[next(iter(self._reached))]
            replies = "; ".join(f"{address} ({_reply(*reply)})" for address, reply in refused.items())
            rest = f"; the other {len(reached)} got the alert" if reached else ""
            raise _refusal(f"{server} refused {replies}{rest}", min(code for code, _ in refused.values()))

    def _transmit(self, message: EmailMessage, recipients: list[str]) -> dict[str, tuple[int, bytes]]:
        port, seconds = self.port or PORTS[self.security], self._seconds()
        if self.security == "tls":
            smtp = smtplib.SMTP_SSL(self.host, port, timeout=seconds, context=self.tls.context())
        else:
            smtp = smtplib.SMTP(self.host, port, timeout=seconds)
        with contextlib.closing(smtp):
            if self.security == "starttls":
                smtp.starttls(context=self.tls.context())
            if self.username and self.password:
                _log_in(smtp, self.username, self.password.get_secret_value())
            refused = smtp.send_message(message, parseaddr(self.sender)[1], recipients)
            # The message is accepted, so a goodbye that fails or hangs must not cause a second one.
            with contextlib.suppress(OSError):
                if smtp.sock:
                    smtp.sock.settimeout(self._seconds() / 10)
                smtp.quit()
            return refused

    def _seconds(self) -> float:
        return max(self.io_timeout, 0.001)

    def _message(self, alert: Alert) -> EmailMessage:
        message, thread = EmailMessage(), self._message_id(f"group {alert.group_key}")
        # "=?" would start an encoded word, which mail programs decode into any text, line breaks included.
        message["Subject"] = headline(alert, LONGEST_SUBJECT).replace("=?", "= ?").strip()
        message["From"], message["To"], message["Date"] = self.sender, ", ".join(self.to), alert.created_at
        message["Message-ID"] = thread if alert.kind == "opened" else self._message_id(f"alert {alert.id}")
        if alert.kind in ("updated", "reminder", "resolved"):
            message["In-Reply-To"] = message["References"] = thread
        message["Auto-Submitted"] = "auto-generated"
        parts = [one_line(alert.title, 1000), plain(alert.text, LONGEST_TEXT), one_line(alert.url or "")]
        message.set_content("\n\n".join(filter(None, parts)), cte="quoted-printable")
        return message

    def _message_id(self, subject: str) -> str:
        """Derived, not random, so that mail programs can drop a repeat. The options keep two notifiers apart."""
        digest = hashlib.sha256(f"{self.sender} {self.to} {subject}".encode()).hexdigest()
        return f"<{digest[:32]}@woodward.invalid>"


def _addresses(text: str) -> list[str]:
    pairs = getaddresses([text.strip()])
    valid = all("@" in address[1:-1] and address.isascii() and " " not in address for _, address in pairs)
    if not (pairs and valid and text.strip().isprintable()):
        raise ValueError("not an email address; write name@example.com or Name <name@example.com>")
    return [formataddr(pair) for pair in pairs]


def _log_in(smtp: smtplib.SMTP, username: str, password: str) -> None:
    if (username + password).isascii():
        smtp.login(username, password)
        return
    # smtplib encodes credentials as ASCII; the PLAIN mechanism itself takes UTF-8.
    smtp.ehlo_or_helo_if_needed()
    code, reply = smtp.docmd(
        "AUTH", f"PLAIN {base64.b64encode(chr(0).join(['', username, password]).encode()).decode()}"
    )
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _refusal(message: str, code: int) -> PermanentError | RetryableError:
    return PermanentError(message) if code >= 500 else RetryableError(message)
