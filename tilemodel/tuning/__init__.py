"""Choosing configurations: which cannot work, and which should be fast."""

__all__: list[str] = []
