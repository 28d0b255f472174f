"""Made-up data to try Woodward on."""

import math
import random
from collections.abc import Iterator

from ...plugins.units import DAY
from ..text import iso

INTERVAL = 300
DAYS = 15
# As readings before the end.
SPIKE = range(700, 704)
OUTAGE = range(9)


def sample_lines(now: float) -> Iterator[str]:
    """A shop's orders and checkout time up to `now`, with a slow spell days ago and an outage that goes on."""
    noise, last = random.Random(0), now // INTERVAL * INTERVAL
    yield "time,orders,checkout_ms\n"
    for before in reversed(range(round(DAYS * DAY / INTERVAL))):
        time = last - before * INTERVAL
        busy = 1 - 0.45 * math.cos(2 * math.pi * (time / DAY - 0.15))
        orders = noise.gauss(400 * busy, 12 * math.sqrt(busy)) * (0.15 if before in OUTAGE else 1)
        checkout = noise.lognormvariate(math.log(180 + 30 * busy), 0.05) * (3 if before in SPIKE else 1)
        yield f"{iso(time)},{orders:.0f},{checkout:.1f}\n"
