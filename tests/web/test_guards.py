"""Who may read and who may change, without a browser. Only loopback is ever listened on."""

import http.client
import re
import socket
import threading

import pytest
from support.postgres import free_port
from support.project import wait_for
from support.web import BEARER, TOKEN, site

from woodward.agent.daemon.agent import Agent
from woodward.agent.errors import UserError
from woodward.agent.logs import configure_logging
from woodward.agent.web import Server
from woodward.agent.web.server import LARGEST_BODY, LARGEST_HEAD, THREADS

SILENCE = {"match": {"monitor": "m"}, "until": "1h"}


def client_of(project, **web):
    project.write(web=web)
    return site(project)


def routes(client, *methods):
    for rule in client.application.url_map.iter_rules():
        for method in rule.methods & set(methods):
            yield method, re.sub("<.*?>", "1", rule.rule.replace("<path:filename>", "page.css"))


def silence(client, **options):
    return client.post("/api/v1/silences", json=SILENCE, **options).status_code


@pytest.mark.parametrize("given", [None, "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"])
def test_every_change_needs_the_token(project, given):
    client, headers = client_of(project, token=TOKEN), {"Authorization": given} if given else {}
    changes = list(routes(client, "POST", "PUT", "PATCH", "DELETE"))
    assert len(changes) > 10
    assert {client.open(path, method=how, json=SILENCE, headers=headers).status_code for how, path in changes} == {401}
    assert project.store.incidents.silences(0) == []
    assert silence(client, headers=BEARER) == 201


def test_a_token_in_the_address_counts_for_nothing(project):
    assert silence(client_of(project, token=TOKEN), query_string={"token": TOKEN}) == 401


def test_with_no_token_set_changes_are_refused_and_the_buttons_say_how_to_set_one(project):
    client = client_of(project)
    for method, path in routes(client, "POST", "DELETE"):
        response = client.open(path, method=method, headers={"Authorization": "Bearer "})
        assert response.status_code == 403
        assert "web.token" in response.json["error"]
    assert re.search(r'<button[^>]* disabled title="[^"]*web\.token', client.get("/silences").text)


def test_off_loopback_only_the_probes_and_static_files_are_open(project):
    client = client_of(project, listen="0.0.0.0:9477", token=TOKEN)
    assert {path for _, path in routes(client, "GET") if client.get(path).status_code != 401} == {
        "/healthz",
        "/readyz",
        "/static/page.css",
    }
    assert all(client.get(path, headers=BEARER).status_code != 401 for _, path in routes(client, "GET"))


def test_off_loopback_a_probe_gives_its_cause_only_to_the_token(project):
    client = client_of(project, listen="0.0.0.0:9477", token=TOKEN)
    client.agent.store_problem = "store /var/lib/woodward.db: disk full"
    assert (client.get("/readyz").status_code, client.get("/readyz").text) == (503, "not ok\n")
    assert "disk full" in client.get("/readyz", headers=BEARER).text
    assert client.get("/healthz").status_code == 200


def test_the_cookie_allows_reading_only_and_does_not_hold_the_token(project):
    client = client_of(project, listen="0.0.0.0:9477", token=TOKEN)
    cookie = client.post("/api/v1/session", headers=BEARER).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and TOKEN not in cookie
    assert (client.get("/").status_code, silence(client)) == (200, 401)
    client.delete("/api/v1/session", headers=BEARER)
    assert client.get("/").status_code == 401
    client.set_cookie("woodward_9477", "0" * 64)
    assert client.get("/").status_code == 401


@pytest.mark.parametrize("listen", ["127.0.0.1:9477", "0.0.0.0:9477"])
def test_only_the_agents_own_host_names_are_answered(project, listen):
    client = client_of(project, listen=listen, token=TOKEN, public_url="https://Woodward.example/watch")

    def status(host, path="/api/v1/status"):
        return client.get(path, headers=BEARER | {"Host": host}).status_code

    assert {status(host) for host in ["localhost:8000", "127.0.0.1:9477", "[::1]:9477", "woodward.example"]} == {200}
    assert {status(host) for host in ["other.example:9477", "127.0.0.1.other.example", "localhost.example"]} == {403}
    assert status("other.example", "/metrics") == (403 if listen.startswith("127") else 200)


def test_another_sites_page_is_refused_even_with_the_token(project):
    client = client_of(project, token=TOKEN, public_url="https://woodward.example/watch")
    for origin in ["https://other.example", "null", "http://localhost:3000", "http://woodward.example"]:
        assert silence(client, headers=BEARER | {"Origin": origin}) == 403
        assert client.get("/api/v1/status", headers={"Origin": origin}).status_code == 403
    for origin in ["http://localhost", "https://woodward.example"]:
        assert silence(client, headers=BEARER | {"Origin": origin}) == 201


@pytest.mark.parametrize("path", ["/", "/nowhere", "/api/v1/status", "/static/chart.js"])
def test_every_answer_forbids_inline_and_outside_content(project, path):
    headers = client_of(project).get(path).headers
    policy = dict(part.split(maxsplit=1) for part in headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.fixture
def server(project):
    project.write(web={"listen": f"127.0.0.1:{free_port()}", "token": TOKEN})
    server = Server(Agent(project.store, project.config))
    yield server
    server.stop()


def status_of(server, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)
    connection.request(method, path, body, BEARER | headers)
    return connection.getresponse().status


def test_requests_are_bounded_and_the_token_is_never_logged(server, capfd):
    configure_logging("debug")
    assert status_of(server, "/api/v1/silences", "POST", **{"Content-Length": str(LARGEST_BODY + 1)}) == 413
    assert status_of(server, "/", Padding="x" * LARGEST_HEAD) == 431
    assert status_of(server, "/api/v1/silences", "POST", "[" * 50_000) == 400
    assert status_of(server, "/healthz") == 200
    assert TOKEN not in "".join(capfd.readouterr())


def test_clients_that_stall_do_not_hold_up_the_probes(server):
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(2 * THREADS)]
    for connection in stalled:
        connection.sendall(b"GET / HTTP/1.1\r\n")
    assert status_of(server, "/healthz") == 200
    for connection in stalled:
        connection.close()


def test_a_taken_port_is_a_clear_error_and_stopping_frees_it(project, server):
    agent = Agent(project.store, project.config)
    with pytest.raises(UserError, match=f"web.listen: cannot listen on 127.0.0.1:{server.port}: Address already in"):
        Server(agent)
    with socket.create_connection(("127.0.0.1", server.port)):
        server.stop()
        wait_for(lambda: not any(thread.name.startswith(("web", "waitress")) for thread in threading.enumerate()), 5)
    Server(agent).stop()
