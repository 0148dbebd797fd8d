"""A kernel, put through the passes, and what they decided in words."""
