"""`check`: every kernel of a project, on each device."""
