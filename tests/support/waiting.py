"""Waiting for something that another process does."""

import time


def wait_for(condition, what, timeout=90, interval=0.1):
    """Returns the first true value of `condition()`. The time-out only ends a test that has failed."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(interval)
    return value
