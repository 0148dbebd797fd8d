"""`lower_copy` and its scenarios: arguments in; records, wording and fixes out."""
