"""The Dispatches page, and dispatches on other pages."""
