"""Whether a set of tiles fits on the chip, and where each goes."""
