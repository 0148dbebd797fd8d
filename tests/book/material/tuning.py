"""The cases of book/tuning.ipynb. No compiler can judge a time, so their answers are the package's."""

from itertools import count

from tests.book.cases import Cases, grid
from tilemodel import estimate_time, get_device

_TILES = {"block_M": (64, 128), "block_N": (96, 128)}
_PROBLEMS = grid(M=(128, 1000, 4096), N=(256, 1000, 4096), **_TILES)
_K = 4096


def _tensor_us(M, N, **tile):
    return estimate_time(m=M, n=N, k=_K, block_K=64, **tile, device="H100").costs_us["tensor cores"]


def widest_free(M, N, block_M, block_N):
    tile = {"block_M": block_M, "block_N": block_N}
    now_us = _tensor_us(M, N, **tile)
    widths = count(N // block_N * block_N, block_N)
    return next(width for width in widths if _tensor_us(M, width + 1, **tile) > 1.001 * now_us)


def share_of_peak(M, N, block_M, block_N):
    at_peak_us = 2 * M * N * _K / (get_device("H100").fp16_tflops * 1e6)
    return at_peak_us / _tensor_us(M, N, block_M=block_M, block_N=block_N)


def _cases(answer):
    return Cases(
        "float16 GEMMs on an H100.",
        lambda: [(sizes, answer(**sizes)) for sizes in _PROBLEMS()],
        judge="the package",
        package=answer,
        more_inputs=grid(M=(1, 777), N=(8192,), **_TILES),
    )


CASES = {"widest_free": _cases(widest_free), "share_of_peak": _cases(share_of_peak)}
