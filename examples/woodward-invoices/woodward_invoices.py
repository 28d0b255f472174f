"""A source for a paged, authenticated API.

The API answers `GET /invoices?after=ID&limit=N` with `{"invoices": [...], "more": true}`, oldest first. An invoice has
an `id`, the time it was `issued`, a `currency` and an `amount`.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from woodward.plugins import Checkpoint, Item, Notice, Reading, SecretStr, Source
from woodward.plugins.http import Http


class Invoices(Http, Source):
    """The amount of each invoice, by currency."""

    bearer_token: SecretStr
    """The API's token."""
    page_size: int = 100
    """Invoices asked for at a time."""

    finite = True

    def poll(self, cursor: Any) -> Iterator[Item]:
        # What was there at the first start is history. The cursor says so, in case a restart comes halfway through.
        after, history = (cursor["after"], cursor["history"]) if cursor else (0, True)
        while True:
            page = self.request("GET", "/invoices", {"after": after, "limit": self.page_size}).json()
            for invoice in page["invoices"]:
                after = invoice["id"]
                yield _reading(invoice)
            yield Checkpoint({"after": after, "history": history and page["more"]}, history=history)
            if not (page["more"] and page["invoices"]):
                return


def _reading(invoice: dict[str, Any]) -> Reading | Notice:
    """One bad invoice must not hold up those behind it."""
    try:
        issued = datetime.fromisoformat(invoice["issued"])
        return Reading("invoice_amount", float(invoice["amount"]), issued, {"currency": invoice["currency"]})
    except (KeyError, TypeError, ValueError) as error:
        return Notice(f"invoice {invoice['id']} was skipped: {error!r}", skipped=1)
