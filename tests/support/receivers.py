"""Receivers for notifiers, all on loopback: real ones, and stand-ins that enforce a service's documented limits."""

import contextlib
import email
import email.policy
import shutil
import socket
import ssl
import subprocess

import httpx
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from support.project import wait_for

from woodward.plugins.testing import Reply


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def refusing_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def certificate(folder, name="127.0.0.1"):
    """A server's TLS context, and the file of the authority that signed it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context, folder / "ca.pem"


def slack(request):
    """Slack's limits on an incoming webhook's message."""
    message = request.json()
    texts = [(message["text"], 40_000)]
    for block in message["blocks"]:
        if block["type"] == "header" and block["text"]["type"] != "plain_text":
            return Reply(400, "invalid_blocks")
        parts = block["elements"] if block["type"] == "context" else [block["text"]]
        texts += [(part["text"], 150 if block["type"] == "header" else 3000) for part in parts]
    fits = len(message["blocks"]) <= 50 and all(0 < len(text.encode("utf-16-le")) // 2 <= most for text, most in texts)
    return Reply() if fits else Reply(400, "invalid_blocks")


class PagerDuty:
    """The Events API v2: its required fields, its limits, and alerts kept by `dedup_key`."""

    def __init__(self, routing_key):
        self.routing_key, self.open, self.pages = routing_key, {}, 0

    def __call__(self, request):
        event = request.json()
        payload, key = event.get("payload", {}), event.get("dedup_key", "")
        valid = request.path == "/v2/enqueue" and event["routing_key"] == self.routing_key
        valid &= len(request.body) <= 512_000 and 0 < len(key) <= 255
        if event["event_action"] == "trigger":
            valid &= 0 < len(payload.get("summary", "")) <= 1024 and bool(payload.get("source"))
            valid &= payload.get("severity") in ("critical", "error", "warning", "info")
        if not valid:
            return Reply(400, {"status": "invalid event", "event": event})
        if event["event_action"] == "trigger":
            self.pages += key not in self.open
            self.open[key] = event
        else:
            self.open.pop(key, None)
        return Reply(202, {"status": "success", "dedup_key": key})


class Mailbox:
    """An SMTP server's side of things. `refuse` maps a recipient to the reply that it gets."""

    def __init__(self):
        self.envelopes, self.refuse = [], {}

    @property
    def messages(self):
        return [email.message_from_bytes(each.content, policy=email.policy.default) for each in self.envelopes]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refuse:
            envelope.rcpt_tos.append(address)
        return self.refuse.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


@contextlib.contextmanager
def smtp_server(password=None, **options):
    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password.decode() == password, handled=False)

    mailbox = Mailbox()
    controller = Controller(
        mailbox, "127.0.0.1", free_port(), authenticator=authenticate, auth_required=bool(password), **options
    )
    controller.start()
    mailbox.port = controller.port
    try:
        yield mailbox
    finally:
        controller.stop()


@contextlib.contextmanager
def alertmanager(folder, receiver_url):
    """A real Alertmanager that passes everything on to `receiver_url` at once. Yields its URL."""
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        pytest.skip("needs Alertmanager: apt-get install prometheus-alertmanager")
    (folder / "config.yml").write_text(
        "route: {receiver: all, group_by: [group_key], group_wait: 1ms, group_interval: 100ms}\n"
        f"receivers: [{{name: all, webhook_configs: [{{url: '{receiver_url}', send_resolved: true}}]}}]\n"
    )
    url = f"http://127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/config.yml", f"--storage.path={folder}", "--cluster.listen-address="]
    command = [program, *flags, f"--web.listen-address={url.removeprefix('http://')}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, httpx.Client(trust_env=False) as client:

        def is_ready():
            with contextlib.suppress(httpx.TransportError):
                return client.get(f"{url}/-/ready").is_success

        try:
            wait_for(is_ready)
            yield url
        finally:
            process.kill()
