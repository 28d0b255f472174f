"""The `woodward` command with short leases, which a test would otherwise only sit out."""

from woodward.agent.cli import main
from woodward.store import leases

leases.LEASE_SECONDS, leases.RENEWAL_SECONDS = 5.0, 1.0
main()
