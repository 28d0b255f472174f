"""The compiled part of the miner: a message is masked, cut into tokens, and matched or learned.

`sorter` is the way in. Text is an array of UTF-8 bytes. A raw line ends in a line feed. Masked text has single spaces,
none at either end, and a zero after it. So a scan for bytes of some class stops by itself, and nothing checks a bound.
"""
