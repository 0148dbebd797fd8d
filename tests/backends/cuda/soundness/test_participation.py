"""The expectations were read from the CUDA of TileLang 0.1.15: the test around each loop, and the loop's stride."""

import pytest

from tests.backends.cuda.soundness.test_soundness import source_of
from tilemodel import KernelFile

WHOLE_TILE = "T.copy(X[0:64, 0:64], Y[0:64, 0:64])"
ONE_WARPS_WORTH = "for i in T.Parallel(32):\n        Y[0, i] = X[0, i]"


@pytest.mark.parametrize(
    ("test", "work", "verdict"),
    [
        ("tx // 128 == 1", WHOLE_TILE, "miscompiled"),
        ("tx // 128 == 0", WHOLE_TILE, "miscompiled"),
        ("tx % 2 == 0", WHOLE_TILE, "miscompiled"),
        ("tx < 64 or tx >= 192", WHOLE_TILE, "miscompiled"),
        ("tx // 32 == 2", ONE_WARPS_WORTH, "miscompiled"),
        ("tx >> 5 < 3", WHOLE_TILE, "miscompiled"),
        ("tx // 32 < 3", WHOLE_TILE, "works"),
        ("tx // 32 == 0", ONE_WARPS_WORTH, "works"),
        ("tx < 128", WHOLE_TILE, "works"),
        ("128 <= tx and tx < 256", WHOLE_TILE, "works"),
        ("tx == 0", ONE_WARPS_WORTH, "works"),
        ("tx % 2 == 0", "Y[0, tx] = X[0, tx]", "works"),
        ("tx * 2 < 256", WHOLE_TILE, "unknown"),  # it works, by a simplification that the model does not follow
    ],
)
def test_work_is_dealt_to_the_threads_within_bounds_on_the_index(test, work, verdict):
    source = source_of(f"tx = T.get_thread_binding()\nif {test}:\n    {work}", launch="Kernel(1, threads=256)")
    report = KernelFile(text=source).explain(target="sm_90a", advice=False).kernel
    assert report.verdict == verdict
    assert ("threads-left-out" in [finding.code for finding in report.findings]) == (verdict == "miscompiled")
