import pytest
from woodward_invoices import Invoices

from woodward.plugins import PermanentError
from woodward.plugins.testing import Reply, Server, check_source, poll

TOKEN = "a-made-up-token"


def invoice(number):
    return {"id": number, "issued": f"2026-01-01T00:{number:02}:00Z", "currency": "EUR", "amount": 10 * number}


@pytest.fixture
def invoices():
    return [invoice(number) for number in range(1, 11)]


@pytest.fixture
def api(invoices):
    def answer(request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401, f"unknown token in {request.headers['Authorization']}")
        rest = [each for each in invoices if each["id"] > int(request.params["after"])]
        limit = int(request.params["limit"])
        return Reply(200, {"invoices": rest[:limit], "more": len(rest) > limit})

    with Server(answer) as server:
        yield server


def test_a_restart_at_any_page_loses_and_repeats_nothing(api):
    polled = check_source(Invoices(url=api.url, bearer_token=TOKEN, page_size=4))
    assert polled.values == {'invoice_amount{currency="EUR"}': list(range(10, 101, 10))}


def test_only_what_was_there_at_the_first_start_is_history(api, invoices):
    source = Invoices(url=api.url, bearer_token=TOKEN, page_size=4)
    first = poll(source)
    invoices.append(invoice(11))
    second = poll(source, first.cursor)
    assert (len(first.history), len(second.readings), len(second.history)) == (10, 1, 0)


def test_a_bad_invoice_is_skipped_and_counted(api, invoices):
    invoices[2]["amount"] = None
    polled = poll(Invoices(url=api.url, bearer_token=TOKEN))
    assert (len(polled.readings), [notice.skipped for notice in polled.notices]) == (9, [1])


def test_a_wrong_token_is_reported_but_not_shown(api):
    with pytest.raises(PermanentError, match="401") as error:
        poll(Invoices(url=api.url, bearer_token="an-expired-token"))
    assert "an-expired-token" not in str(error.value)
