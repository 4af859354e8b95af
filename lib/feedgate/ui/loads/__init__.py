"""The Loads page, and what other pages say about loads."""
