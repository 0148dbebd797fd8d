"""The public functions: arguments in; records, wording and fixes out."""
