"""The operator's desk: every question and action that the command line, the web page and the API offer, written once.

It works on the store alone, so it is the same whether or not the daemon runs. Answers are JSON-ready rows, with
times in ISO 8601. Mistakes raise `UserError`.
"""

from .desk import Desk

__all__ = ["Desk"]
