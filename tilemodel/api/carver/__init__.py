"""`carve` and `score_tile`: their arguments, their results, and what is wrong with a hint."""
