"""Waits for what a server does in the background."""

import time

PATIENCE_SECONDS = 60


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting until {what}"
        time.sleep(0.02)
    return value
