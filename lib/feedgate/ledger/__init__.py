"""The append-only record of attempts and decisions, and the index that pages query."""
