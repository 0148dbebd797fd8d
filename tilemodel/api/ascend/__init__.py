"""The Ascend functions: an envelope to work by hand, and the compiler's own schedule in words."""
