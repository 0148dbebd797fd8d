"""A kernel as data: statements, expressions, buffers and layouts."""
