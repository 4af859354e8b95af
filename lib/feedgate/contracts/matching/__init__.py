"""Which column of a new table is an old one under another name."""

from feedgate.contracts.matching.renames import Rename, suggest_renames

__all__ = ["Rename", "suggest_renames"]
