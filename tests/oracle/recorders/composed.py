"""Small kernels from the whole language. `tests.oracle.composer` writes them."""

from tests.oracle.composer import Composer
from tests.oracle.recorders.compiler import pick
from tests.oracle.recorders.kernel_texts import TARGETS, observe

__all__ = ["observe", "sample"]


def sample(rng):
    return {"source": Composer(rng).text(), "target": pick(rng, TARGETS)}
