"""One shard of a monitor: its state, which is a pure function of its journal, and the ledger that keeps both.

`entries` lists what a journal entry can say. Applying one reads no clock, and nothing from the store that a later
entry could have changed, so a replay gives the state that the live run had.
"""
