"""Each warning's fix is applied as it is worded, and must then cure the access and silence the warning."""

import re

import pytest

from tests.sources import KERNELS, line_of
from tilemodel import explain

SOURCE = (KERNELS / "slow.py").read_text()
CODES = ("bank-conflict", "uncoalesced-access", "narrow-access")
TARGETS = pytest.mark.parametrize("target", ["sm_80", "sm_90a"])


def explained(function, target, source=SOURCE, **settings):
    report = explain(source, function=function, settings=settings, target=target).kernel
    assert report.verdict == "works"
    return report, [finding for finding in report.findings if finding.code in CODES]


def quoted(finding):
    return re.findall(r"`(.+?)`", finding.fix)


def check_cured(finding, buffer, kind, report, warnings):
    """The fix's own promise, such as "A request of 4 bytes a thread then takes 1 wavefront", must come true."""
    assert not warnings
    found = [(a.vector_bytes, a.cost) for a in report.accesses if (a.buffer, a.kind) == (buffer, kind)]
    promised = re.findall(r"(\d+) bytes? a thread then takes (\d+ \w+)", finding.fix)
    assert found == [(int(size), cost) for size, cost in promised]


@TARGETS
def test_padding_cures_a_transposed_tile(target):
    _, (finding,) = explained("transpose", target)
    assert (finding.code, finding.line) == ("bank-conflict", line_of(SOURCE, "= tile[j, i]"))
    assert "32-way" in finding.message
    assert "allocate it as (32, 33)" in finding.fix
    check_cured(finding, "tile", "load", *explained("transpose", target, columns=33))


@TARGETS
def test_a_layout_pads_a_tile_of_one_axis(target):
    _, (finding,) = explained("run_sums", target)
    (annotation,) = quoted(finding)
    assert annotation in SOURCE
    check_cured(finding, "tile", "load", *explained("run_sums", target, skewed=True))


def test_a_swizzle_cures_wide_reads_down_a_column():
    _, (finding,) = explained("row_peaks", "sm_80")
    (annotation,) = quoted(finding)
    assert "make_swizzled_layout" in annotation
    assert annotation in SOURCE
    check_cured(finding, "tile", "load", *explained("row_peaks", "sm_80", swizzled=True))


@TARGETS
@pytest.mark.parametrize(("length", "apart"), [(4096, "8 KiB apart"), (4097, "8,194 B apart")])
def test_exchanging_the_loops_brings_lanes_together(target, length, apart):
    _, (finding,) = explained("double", target, by_rows=False, length=length)
    assert finding.code == "uncoalesced-access"
    assert apart in finding.message
    assert ("to 4,104 elements" in finding.fix) == (length == 4097)
    fixed = SOURCE.replace("for a, b in T.Parallel(64, 64)", quoted(finding)[0])
    aligned = -(-length // 8) * 8
    check_cured(finding, "X", "load", *explained("double", target, fixed, by_rows=False, length=aligned))


@TARGETS
def test_aligning_the_rows_widens_the_loads(target):
    _, (finding,) = explained("double", target, length=4097)
    assert finding.code == "narrow-access"
    assert "2 bytes" in finding.message
    assert "X and Y to 4,104 elements" in finding.fix
    check_cured(finding, "X", "load", *explained("double", target, length=4104))


@TARGETS
def test_staging_cures_a_transpose_that_no_order_of_loops_can(target):
    _, (finding,) = explained("direct_transpose", target)
    allocation, *annotations = quoted(finding)
    staged = "\n".join(
        [
            allocation,
            *annotations,
            "for i, j in T.Parallel(32, 32):",
            "    Y_tile[j, i] = X[by * 32 + i, bx * 32 + j]",
            "T.copy(Y_tile, Y[bx * 32, by * 32])",
        ]
    )
    loop = re.search(r"for i, j in .*\n.* = X\[by \* 32 \+ i, bx \* 32 \+ j\]", SOURCE)[0]
    fixed = SOURCE.replace(loop, staged.replace("\n", "\n" + " " * 12))
    check_cured(finding, "Y", "store", *explained("direct_transpose", target, fixed))


def test_a_conflict_that_does_not_matter_is_reported_without_a_warning():
    report, warnings = explained("staged_gemm", "sm_80")
    assert [(a.wavefronts, a.fewest) for a in report.accesses if (a.buffer, a.kind) == ("tile", "store")] == [(8, 1)]
    assert not warnings


def test_a_stride_that_is_part_of_the_problem_gets_no_warning():
    report = explain(KERNELS / "streaming.py", function="convert", settings={"stride": 32}).kernel
    assert (report.accesses[0].sectors, report.accesses[0].fewest) == (32, 4)
    assert not report.findings


@pytest.mark.parametrize("example", ["gemm", "attention"])
def test_the_examples_are_quiet(example):
    report = explain(f"example:{example}", device="H100").kernel
    assert report.verdict == "works"
    assert not [finding for finding in report.findings if finding.code in CODES]


def test_leaving_out_a_hint_widens_the_loads():
    _, (finding, *_) = explained("double", "sm_80", coalesced_width=1)
    assert (finding.code, finding.fix.split(".")[0]) == ("narrow-access", "Leave out coalesced_width")
    fixed = SOURCE.replace(", coalesced_width=coalesced_width", "")
    check_cured(finding, "X", "load", *explained("double", "sm_80", fixed, coalesced_width=1))
