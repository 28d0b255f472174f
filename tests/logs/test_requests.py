import json
from zoneinfo import ZoneInfo

import pytest
from support.logs import MONDAY, append, source

from woodward.plugins.sources.logs.requests import path_and_upstream
from woodward.plugins.testing import poll

NOON = MONDAY + 12 * 3600
ISO, CLF, GET = "2026-03-02T12:00:00.000Z", "[02/Mar/2026:12:00:00 +0000]", '"GET /cart?k=1 HTTP/1.1"'
COMBINED = f'10.0.0.9 - - {CLF} {GET} 503 404 "-" "Mozilla/5.0 (X11) 1.500"'
UPSTREAM = "10.0.1.5:80"
ELB = f'10.0.0.9:404 {UPSTREAM} 0.001 0.250 0.000 503 200 0 404 "GET http://shop.example:80/cart?k=1 HTTP/1.1" "curl"'
HAPROXY = f"10.0.0.9:404 [02/Mar/2026:12:00:00.000] www~ {UPSTREAM} 0/0/1/249/250 503 404 - - ---- 3/3/1/1/0 0/0 {GET}"
ENVOY = f'0 404 250 249 "10.0.0.9" "curl" "4d1c" "shop" "{UPSTREAM}"'
# Each is a 503 for /cart at noon that took 250 ms.
PROXIED = {
    "ingress-nginx": f"{COMBINED} 404 0.250 [shop-web-80] [] {UPSTREAM} 404 0.249 503 4d1c",
    "nginx, named": f'{COMBINED} urt="0.100" rt=0.250 ua="{UPSTREAM}"',
    "Traefik": f'{COMBINED} 17 "web@docker" "http://{UPSTREAM}" 250ms',
    "ELB": f"{ISO} shop {ELB} - -",
    "ALB": f'h2 {ISO} app/shop/50dc {ELB} - - arn:aws:elb "Root=1-58" "-" "-" 0 {ISO} "forward" "-" "-"',
    "HAProxy": f"Mar  2 12:00:00 lb haproxy[7]: {HAPROXY}",
    "HAProxy, raw": HAPROXY,
    "Envoy": f"[{ISO}] {GET} 503 UF,URX {ENVOY}",
    "Istio": f'[{ISO}] {GET} 503 - via_upstream - "-" {ENVOY} outbound|80||shop 10.0.0.2:4 - default',
    "Squid": f"{NOON:.3f}    250 10.0.0.9 TCP_MISS/503 404 GET http://a.example/cart - HIER_DIRECT/{UPSTREAM} -",
    "Squid, to syslog": "Mar  2 12:00:00 px squid[7]: "
    f"{NOON:.3f}    250 10.0.0.9 TCP_MISS/503 404 GET http://a.example/cart - HIER_DIRECT/{UPSTREAM} -",
    "HAProxy, with headers": HAPROXY.replace(" 0/0 ", " 0/0 {a.example|Mozilla/5.0 (X11)} "),
    "Traefik, JSON": {"DownstreamStatus": 503, "Duration": 250_000_000, "RequestPath": "/cart", "StartUTC": ISO}
    | {"ServiceAddr": UPSTREAM, "msg": ""},
    "Envoy, JSON": {"response_code": 503, "response_flags": "-", "duration": 250, "path": "/cart", "start_time": ISO}
    | {"upstream_host": UPSTREAM},
    "nginx, JSON": {"status": "503", "request_time": "0.250", "request": "GET /cart HTTP/1.1", "time": ISO}
    | {"upstream_addr": UPSTREAM},
}
DIRECT = {
    "nginx": f"{COMBINED} 0.250",
    "nginx, two timers": f'{COMBINED} "-" 0.250 0.249',
    "nginx, to syslog": f"Mar  2 12:00:00 web nginx: {COMBINED} 0.250",
    "nginx, two clients": f"10.0.0.8, {COMBINED} 0.250",
    "Apache, %D": f"{COMBINED} 250000",
    "Apache, common and %D": f"::1 - - {CLF} {GET} 503 404 250000",
    "bars": f"{ISO}|10.0.0.9|GET /cart HTTP/1.1|503|404|0.250",
    "spaced bars": f"{ISO} | 10.0.0.9 | GET | /cart | 503 | 250ms",
    "brackets": f"{ISO} INFO GET /cart [503] 250ms",
    "quoted status": f'shop.example 10.0.0.9 {CLF} GET /cart HTTP/1.1 "503" 404 "-" "curl" 0.250',
    "tabs": f"{ISO}\t10.0.0.9\tGET\t/cart\t503\t0.250",
    "commas": f"{ISO},10.0.0.9,GET,/cart,503,0.250",
    "Heroku": f'{ISO} heroku[router]: at=error method=GET path="/cart" connect=0ms service=250ms status=503 bytes=0',
    "in a JSON message": {"time": ISO, "message": "GET /cart 503 250 ms"},
    "Go": {"time": ISO, "msg": "served", "method": "GET", "path": "/cart", "code": 503, "duration_ms": 250},
    "Gin": '[GIN] 2026/03/02 - 12:00:00 | 503 |     250ms |   10.0.0.9 | GET      "/cart"',
    "S3": f'79a5 shop {CLF} 10.0.0.9 79a5 3E57 REST.GET.OBJECT cart {GET} 503 SlowDown 404 - 250 - "-" "cli"',
    "chi": f"{ISO} {GET} from 10.0.0.9:404 - 503 404B in 250ms",
    "uWSGI": "[pid: 7|app: 0|req: 1/1] 10.0.0.9 () {34 vars in 600 bytes} [Mon Mar  2 12:00:00 2026] "
    "GET /cart => generated 404 bytes in 250 msecs (HTTP/1.1 503) 2 headers",
    "Echo": {"time": ISO, "uri": "/cart", "status": 503, "latency": 250_000_000, "latency_human": "250ms"},
    "level as status": {"time": ISO, "status": "info", "http": {"path": "/cart", "status": 503}, "duration_ms": 250},
    "W3C, with tabs": "#Fields: date time cs-method cs-uri-stem cs(User-Agent) sc-status sc-win32-status time-taken\n"
    "2026-03-02\t12:00:00\tGET\t/cart\tcurl (X11)\t503\t0\t250",
    "morgan": f"{ISO} GET /cart 503 250.000 ms - 404",
    "Tornado": "[E 260302 12:00:00 web:2271] 503 GET /cart (10.0.0.9) 250.00ms",
    "WSGI": f"{ISO} 404 INFO api.wsgi 10.0.0.9 {GET} status: 503 len: 404 time: 0.2500000",
    "named": f"{ISO} INFO served method=GET path=/cart status=503 duration=250ms",
    "logfmt": f"time={ISO} msg=served path=/cart status=503 duration=250ms",
    "Caddy": {"ts": NOON, "msg": "handled request", "request": {"uri": "/cart?k=1"}, "duration": 0.25, "status": 503}
    | {"resp_headers": {}},
    "pino": {"time": NOON * 1000, "msg": "done", "req": {"url": "/cart"}, "res": {"statusCode": 503}}
    | {"responseTime": 250},
    "IIS": "#Software: IIS\n#Fields: date time cs-method cs-uri-stem s-port sc-status sc-win32-status time-taken\n"
    "2026-03-02 12:00:00 GET /cart 443 503 0 250",
    "CloudFront": "#Fields: date time x-edge-location cs-method cs(Host) cs-uri-stem sc-status time-taken\n"
    "2026-03-02\t12:00:00\tFRA2\tGET\ta.example\t/cart\t503\t0.250",
}


def read(tmp_path, line, **options):
    append(tmp_path / "a.log", f"{line if isinstance(line, str) else json.dumps(line)}\n")
    return poll(source(tmp_path / "a.log", NOON + 60, **options))


@pytest.mark.parametrize("layout", PROXIED | DIRECT)
def test_a_request_gives_its_time_status_latency_path_and_upstream(tmp_path, layout):
    polled = read(tmp_path, (PROXIED | DIRECT)[layout])
    [line] = polled.lines
    assert (line.time, line.status, line.fields) == (NOON, 503, {"request_time": pytest.approx(0.25)})
    assert path_and_upstream(line.message) == ("/cart", UPSTREAM if layout in PROXIED else "")
    assert "Mozilla" not in line.message and not polled.notices


@pytest.mark.parametrize(
    ("line", "status", "fields"),
    [
        (f"{COMBINED} 404 9000", 503, {}),
        (COMBINED, 503, {}),
        (COMBINED + ' key="value"' * 60, 503, {}),
        (f'10.0.0.9 - - {CLF} 503 {GET} 404 "-" "curl"', 503, {}),
        (f'10.0.0.9 {CLF} "PROPFIND /a,b HTTP/1.1" 207 404', 207, {}),
        (f"{ISO} 10.0.0.9 GET /cart - 443 -", 0, {}),
        (f"{ISO} shop {ELB}".replace("0.001 0.250 0.000 503 200", "-1 -1 -1 503 -"), 503, {}),
        (HAPROXY.replace(" 503 ", " -1 "), 0, {}),
        (f"INFO:     10.0.0.9:404 - {GET} 503 Service Unavailable", 503, {}),
        (f'2026/03/02 12:00:00 [error] 404#404: *503 no upstream, request: {GET}, host: "a"', 0, {}),
        (f"{ISO} 404 INFO sent GET /cart 200 ms ago", 0, {}),
        ("method=GET path=/cart status=503 duration=250.00", 503, {"duration": 250}),
        (
            HAPROXY.replace("0/0/1/249/250 503", "-1/-1/-1/-1/0 400").replace(GET, '"<BADREQ>"'),
            400,
            {"request_time": 0},
        ),
        (f'{CLF} - 503 503 - GET https a.example "/cart" [Length 404]', 503, {}),
        ({"msg": "a", "status": 200, "duration": 12}, 200, {"duration": 12}),
        ({"msg": "a", "status": "done", "duration": 12}, 0, {}),
    ],
)
def test_other_numbers_are_not_taken_for_a_status_or_a_latency(tmp_path, line, status, fields):
    assert [(line.status, line.fields) for line in read(tmp_path, line).lines] == [(status, fields)]


def test_w3c_rows_follow_the_last_fields_line_through_polls_and_are_in_utc(tmp_path):
    path, cursor, found = tmp_path / "a.log", None, []
    for text in (
        "#Fields: date time sc-status s-port\n" + "2026-03-02 12:00:00 200 443\n" * 300,
        "2026-03-02 12:00:00 404 443\n#Fields: date time s-port sc-status\n2026-03-02 12:00:00 443 500\n",
        "2026-03-02 12:00:00 443 503\n",
    ):
        append(path, text)
        polled = poll(source(path, NOON + 60, ZoneInfo("Asia/Tokyo")), cursor)
        cursor, found = polled.cursor, found + polled.lines
    assert [line.status for line in found] == [200] * 300 + [404, 500, 503]
    assert {line.time for line in found} == {NOON}
