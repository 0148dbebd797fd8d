"""Fitting the speed model to measured times, and scoring it on them. It needs the `fit` extra: scipy and numpy."""
