"""Working kernels with one slip each. `tests.oracle.slips` makes them."""

from tests.oracle.recorders.compiler import pick
from tests.oracle.recorders.kernel_texts import TARGETS, observe
from tests.oracle.slips import slipped

__all__ = ["observe", "sample"]


def sample(rng):
    kernel, slip, source = slipped(rng)
    return {"kernel": kernel, "slip": slip, "source": source, "target": pick(rng, TARGETS)}
