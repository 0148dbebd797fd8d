"""The speed model: the time of a kernel, from the work that it asks of a GPU."""
