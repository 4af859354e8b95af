"""The unit in which all evidence is weighed."""

from typing import NamedTuple


class Clue(NamedTuple):
    weight: float  # Log-odds: above zero it speaks for a rename, below zero against.
    phrase: str = ""  # For a steward. It never quotes a cell.
