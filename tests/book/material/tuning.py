"""The cases of book/tuning.ipynb. No compiler can judge a time, so their answers are the package's."""

from tests.book.cases import Cases, grid
from tilemodel import estimate_time

_TILES = {"block_M": (64, 128), "block_N": (96, 128), "block_K": (64,)}
_PROBLEMS = grid(M=(128, 1000, 4096), N=(256, 4096), K=(512, 4096), **_TILES)


def _estimate(**sizes):
    lower_case = {name.lower(): sizes.pop(name) for name in "MNK"}
    return estimate_time(**lower_case, **sizes, device="H100")


def tensor_us(**sizes):
    return _estimate(**sizes).costs_us["tensor cores"]


def busiest_blocks(**sizes):
    estimate = _estimate(**sizes)
    return round(estimate.waves * estimate.blocks_per_sm)


def _cases(answer):
    return Cases(
        "float16 GEMMs on an H100.",
        lambda: [(sizes, answer(**sizes)) for sizes in _PROBLEMS()],
        judge="the package",
        package=answer,
        more_inputs=grid(M=(1, 777), N=(8192,), K=(1000,), **_TILES),
    )


CASES = {"busiest_blocks": _cases(busiest_blocks), "tensor_us": _cases(tensor_us)}
