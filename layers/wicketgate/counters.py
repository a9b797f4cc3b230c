"""Usage counters that all execution environments share."""

from wicketgate.tables import Table


def add(table: Table, name: str, amount: int, *, window_seconds: int, now: float) -> int:
    """Adds to the count of the current window of the clock, and returns the new total."""
    window = int(now // window_seconds)
    end_of_next_window = (window + 2) * window_seconds
    change = "ADD used :amount SET expiration = :expiration"
    counter = table.update(name, str(window), change, amount=amount, expiration=end_of_next_window, return_new=True)
    return int(counter["used"])
