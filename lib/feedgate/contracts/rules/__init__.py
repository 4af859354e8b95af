"""Quality rules: their records (`model`), and what runs them (`engine`)."""
