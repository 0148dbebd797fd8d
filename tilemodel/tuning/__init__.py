"""Choosing configurations: which cannot work, and which should be fast."""
