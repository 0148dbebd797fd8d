"""A kernel as data: statements, expressions, buffers, source spans and layouts."""
