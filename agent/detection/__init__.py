"""Expectation, surprise, pooling, threshold and guard. No I/O, no wall clock and no incident ids."""
