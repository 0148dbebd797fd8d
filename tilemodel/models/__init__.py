"""The models: pure functions on frozen records, with no I/O."""
