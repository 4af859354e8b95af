"""Feedgate: the front door for files that partners drop in S3."""
