import time


def until(condition, seconds=90):
    """The condition's first true value. The limit only ends a test that has already failed."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.05)
    return value
