"""A whole kernel: its description, its reader, and what the compiler makes of it."""
