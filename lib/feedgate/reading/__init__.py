"""A local file in; typed rows and a profile out."""
