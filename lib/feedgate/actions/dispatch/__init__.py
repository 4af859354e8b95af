"""Dispatches of the schema-mapping workflow: what is owed, how it is sent, and what came of it."""
