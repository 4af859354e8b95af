"""Contracts in the formats of other tools, and the dbt files that map a feed."""
