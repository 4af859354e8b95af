"""Contracts, schema diffs and column matching: values in, values out."""
