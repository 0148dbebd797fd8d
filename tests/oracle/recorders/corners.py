"""Kernels that were each written to provoke one of the compiler's checks, or to pass close by it.

A draw is one of those in the corpus, so it is new only to a release that has not been asked.
"""

from tests.oracle import corpus
from tests.oracle.recorders.kernel_texts import observe

__all__ = ["observe", "sample"]

CASES = [row["input"] for row in corpus.rows("corners") if "tilelang" not in row["input"]]


def sample(rng):
    return rng.choice(CASES)
