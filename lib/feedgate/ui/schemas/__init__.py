"""The Schemas page."""
