"""`python -m woodward.agent` is the `woodward` command."""

from .cli import main

main()
