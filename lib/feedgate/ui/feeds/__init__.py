"""The Feeds page."""
