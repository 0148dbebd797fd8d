"""CSV, JSON and xlsx, in and out."""
