"""How long to wait before another try."""


def doubling(first: float, longest: float, earlier_waits: int) -> float:
    return min(first * float(1 << min(max(earlier_waits, 0), 32)), longest)
