import time


def wait_until(condition, timeout=30, what=None):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {timeout} s for {what or condition}."
        time.sleep(0.02)
    return result
