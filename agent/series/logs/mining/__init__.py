"""The compiled part of the miner: a message is masked, cut into tokens, and matched or learned.

Text is an array of UTF-8 bytes. Masked text has single spaces, none at either end, and is followed by zeros. So a scan
for bytes of some class stops by itself, and nothing checks a bound.
"""
