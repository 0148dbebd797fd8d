"""Variants of each fault, and their sound neighbours. The expectations were read from the CUDA of TileLang 0.1.15.

Those for fragments come from running that CUDA on a CPU, a thread at a time, and those for atomics from nvcc 13.0.
"""

from textwrap import dedent, indent

import pytest

from tilemodel import KernelFile, lower_kernel
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target
from tilemodel.models.checks import CompilerCheck

HAZARDS = {"uninitialized-read", "divergent-barrier", "missing-barrier"}
NO_SYNC = {"tl.disable_thread_storage_sync": True}


def source_of(body, **frame):
    return CompilerCheck("", "", "", dedent(body), (), **frame).source


def faults(body, target="sm_89", **frame):
    report = KernelFile(text=source_of(body, **frame)).explain(target=target, advice=False).kernel
    assert report.status == "ok", report.findings
    errors = [finding.code for finding in report.findings if finding.severity == "error"]
    assert (report.verdict, report.exit_status) == (("miscompiled", 1) if errors else ("works", 0))
    return errors + [finding.code for finding in report.findings if finding.code in HAZARDS]


LOOP = """
s = T.alloc_shared((512,), "float32")
w = T.alloc_shared((512,), "float32")
t = T.alloc_fragment((512,), "float32")
one = T.alloc_local((1,), "int32")
v = T.alloc_var("int32")
for k in T.Pipelined(8, num_stages=2):
{}
T.copy(t, Y[0, :])
"""
ROWS = dict.fromkeys("XY", '(9, 512), "float32"')
LOAD, USE = "T.copy(X[k, :], s)\n", "T.copy(s, t)\n"
USE_BOTH = "for i in T.Parallel(512):\n    t[i] = T.max(s[i], w[i])\n"
MASK = "for i in T.Parallel(512):\n    if i >= Ids[0]:\n        s[i] = 0\n"


@pytest.mark.parametrize(
    ("body", "wrong_on", "right_on"),
    [
        (LOAD + USE, "", "sm_89 sm_90a"),
        (USE + LOAD, "sm_89 sm_90a", ""),
        ("T.copy(Y[k, :], w)\n" + USE_BOTH + LOAD, "sm_89 sm_90a", ""),
        ("one[0] = Ids[k]\nif one[0] > 0:\n" + indent(LOAD + USE, "    "), "", "sm_89 sm_90a"),
        ("v = Ids[k]\nif v > 0:\n" + indent(LOAD + USE, "    "), "sm_89", "sm_90a"),
        ("T.clear(s)\nT.copy(X[k, 0:256], s[0:256])\n" + USE, "sm_90a", "sm_89"),
        (LOAD + MASK + USE, "sm_90a", ""),
        (LOAD + "T.copy(T.reshape(s, (512,)), t)", "sm_90a", "sm_89"),
        ("if k == 0:\n    T.copy(Y[0, :], w)\n" + LOAD + USE_BOTH, "sm_89 sm_90a", ""),
        (LOAD + USE + "T.copy(t, X[k + 1, :])", "sm_89 sm_90a", ""),
        (LOAD + USE + "T.copy(t, X[k, :])", "", "sm_89 sm_90a"),
        ("T.copy(X[v, :], s)\n" + USE + "v += 1", "sm_89 sm_90a", ""),
        (LOAD + "if v == 0:\n    v = 1\n    " + USE, "", "sm_89 sm_90a"),
    ],
)
def test_a_pipelined_loop_must_read_what_the_written_one_does(body, wrong_on, right_on):
    kernel, targets = LOOP.format(indent(body, "    ")), f"{wrong_on} {right_on}".split()
    wrong = [target for target in targets if "pipeline-wrong-value" in faults(kernel, target, tensors=ROWS)]
    assert wrong == wrong_on.split()
    for target in targets:  # the fix that is always offered
        assert "pipeline-wrong-value" not in faults(kernel.replace("stages=2", "stages=0"), target, tensors=ROWS)


NESTED = """
T.clear(acc)
for turn in T.serial(2):
    {}
    for k in T.Pipelined(4, num_stages=2):
        T.copy(A[k * 64, turn * 64], a)
        T.gemm(a, a, acc)
    T.copy(acc, Y[turn * 64, 0])
"""


@pytest.mark.parametrize(("each_turn", "is_wrong"), [("pass", True), ("T.clear(acc)", False)])
def test_specialisation_moves_a_clear_into_the_outer_loop(each_turn, is_wrong):
    assert faults(NESTED.format(each_turn), "sm_90a") == ["pipeline-wrong-value"] * is_wrong
    assert not faults(NESTED.format(each_turn), "sm_90a", pass_configs={"tl.disable_warp_specialized": True})


def test_a_tile_that_is_read_after_its_loop_is_allocated_too_small():
    kernel = LOOP.format(indent(LOAD + USE, "    ")) + "T.copy(s, Y[1, :])"
    assert faults(kernel, tensors=ROWS) == ["versions-overrun"]


@pytest.mark.parametrize(
    ("shape", "part", "first_row", "is_wrong"),
    [
        ((16, 64), (8, 64), 0, True),
        ((16, 64), (16, 16), 0, True),
        ((64, 256), (32, 256), 0, True),
        ((16, 64), (8, 64), 8, True),
        ((16, 64), (9, 64), 0, False),
        ((16, 64), (16, 60), 0, False),
        ((16, 16), (16, 4), 0, False),
        ((4, 256), (1, 256), 0, False),
    ],
)
def test_a_shorter_loop_sets_the_layout_if_it_divides_among_the_threads(shape, part, first_row, is_wrong):
    kernel = f"""
        y = T.alloc_fragment({shape}, "float32")
        T.copy(X[0, 0], y)
        for i, j in T.Parallel{part}:
            y[i + {first_row}, j] *= 2
        T.copy(y, Y[0, 0])
    """
    assert faults(kernel) == ["fragment-part"] * is_wrong


def test_a_part_does_no_harm_if_the_rest_is_never_used():
    assert not faults("T.copy(X[0, 0], x)\nT.copy(x[0:4, :], Y[0:4, 0:128])")


@pytest.mark.parametrize(
    ("before", "inside", "after", "is_wrong"),
    [
        ("", "x[i, j] = X[i, j]", "T.copy(x, Y[0, 0])", True),
        ("T.copy(X[0, 0], x)", "x[i, j] *= 2", "T.copy(x, Y[0, 0])", True),
        ("", "x[i, j] = 1", "T.copy(x, Y[0, 0])", False),
        ("T.copy(X[0, 0], x)", "u = x[i, j]; Y[i, j] = u", "", False),
        ("", "x[i, j] = X[i, j]; Y[i, j] = x[i, j]", "", False),
    ],
)
def test_a_serial_store_follows_a_spread_fragment(before, inside, after, is_wrong):
    assert faults(f"{before}\nfor i, j in T.grid(8, 128):\n    {inside}\n{after}") == ["fragment-serial"] * is_wrong


@pytest.mark.parametrize(
    ("call", "dtype", "target", "codes"),
    [
        ("T.atomic_add(H[0], 1)", "uint64", "sm_89", ["nvcc-refuses"]),
        ("T.atomic_add(H[0], 1)", "int64", "sm_89", []),
        ("T.atomic_max(H[0], 1)", "int64", "sm_89", ["nvcc-refuses"]),
        ("T.atomic_max(H[0], 1)", "int16", "sm_89", []),
        ("H[1] = T.atomic_add(H[0], 1, return_prev=True)", "int64", "sm_89", ["nvcc-refuses"]),
        ("H[1] = T.atomic_add(H[0], 1, return_prev=True)", "int8", "sm_89", []),
        ("T.atomic_addx4(H[0], H[4])", "int32", "sm_89", ["nvcc-refuses"]),
        ("T.atomic_addx4(H[0], H[4])", "float64", "sm_90a", ["atomic-wrong-type"]),
        ("T.atomic_addx2(H[0], H[4])", "int32", "sm_90a", ["nvcc-refuses"]),
        ("T.atomic_addx2(H[0], X[0, 0])", "float16", "sm_90a", []),
        ("T.atomic_addx2(H[0], A[0, 0])", "float32", "sm_90a", ["atomic-wrong-type"]),
        ("T.atomic_add(H, X[0, 0])", "float32", "sm_89", []),
        ("mine = X[0, T.get_thread_binding()]\nT.atomic_add(H, mine)", "float32", "sm_89", ["atomic-one-thread"]),
    ],
)
def test_atomics(call, dtype, target, codes):
    assert faults(call, target, tensors={"H": f'(8,), "{dtype}"'}) == codes


@pytest.mark.parametrize(
    ("call", "dtype", "is_refused"),
    [("T.atomic_max(H[0], 1)", "int64", False), ("T.atomic_addx4(H[0], H[4])", "float64", True)],
)
def test_atomics_keep_their_types_in_the_next_release(call, dtype, is_refused):
    source = source_of(call, tensors={"H": f'(8,), "{dtype}"'})
    report = KernelFile(text=source).explain(target="sm_90a", tilelang_version="0.1.16").kernel
    assert ("nvcc-refuses" in [finding.code for finding in report.findings]) == is_refused


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        ("T.copy(L, A[0, :])", True),
        ("T.fill(A, L[0])", True),
        ("A[0, 0] = L[0] + 1", True),
        ("A[0, 0] = L[0] * A[1, 1]", True),
        ("n = L[0]\nA[0, 0] = n", True),
        ('Y[0, 0] = T.cast(L[0], "float16")', True),
        ('A[0, 0] = T.cast(L[0], "int32")', False),
        ('A[0, 0] = T.cast(Ids[0], "int64")', False),
        ("Y[0, 0] = L[0]", False),
    ],
)
def test_no_narrow_float_is_made_from_64_bits(body, is_refused):
    assert faults(body, tensors={"L": '(256,), "int64"'}) == ["nvcc-refuses"] * is_refused


@pytest.mark.parametrize(
    ("body", "severities"),
    [
        ("new = X[0, 0]\nY[0, 0] = new", ["error"]),
        ("for const in T.serial(4):\n    Y[const, 0] = 1", ["error"]),
        ("for i, j in T.Parallel(8, 128):\n    new = X[i, j]\n    Y[i, j] = new * new", ["warning"]),
        ("new = T.get_thread_binding() * 2\nY[0, new] = 1", []),
        ("for new in T.Parallel(128):\n    Y[0, new] = 1", []),
        ("for new in T.vectorized(4):\n    Y[0, new] = 1", []),
        ("for new in T.unroll(4, explicit=True):\n    Y[new, 0] = 1", []),
        ("for default in T.serial(4):\n    Y[default, 0] = 1", []),
    ],
)
def test_a_keyword_of_cpp_is_refused_where_it_reaches_the_source(body, severities):
    report = KernelFile(text=source_of(body)).explain(target="sm_90a", advice=False).kernel
    assert [finding.severity for finding in report.findings if finding.code == "nvcc-refuses"] == severities


@pytest.mark.parametrize(("value", "is_refused"), [("new", True), ("1", False)])
def test_a_parameter_may_be_a_keyword_if_it_is_not_used(value, is_refused):
    source = source_of(f"Y[0, 0] = {value}").replace("def main(", "def main(new: T.float32, ")
    assert KernelFile(text=source).explain(target="sm_90a").kernel.verdict == ("miscompiled" if is_refused else "works")


@pytest.mark.parametrize(("start", "is_wrong"), [("2", True), ("4", False), ("n * 3", True), ("n * 8", False)])
def test_a_tma_store_starts_on_16_bytes(start, is_wrong):
    kernel = f"T.copy(X[0, 0], tile)\nfor n in T.serial(4):\n    T.copy(tile, Y[n * 8, {start}])"
    assert faults(kernel, "sm_90a") == ["tma-misaligned"] * is_wrong


@pytest.mark.parametrize(
    ("condition", "read", "is_hazard"),
    [
        ("t % 2 == 0", "(t + 34) % 128", True),
        ("t < Ids[0]", "127 - t", True),
        ("t < 64", "63 - t", False),
        ("Ids[0] > 0", "127 - t", False),
        ("Ids[t] > 0", "t", False),
    ],
)
def test_an_exchange_needs_a_branch_of_whole_warps(condition, read, is_hazard):
    exchange = f"\n        tile[0, t] = X[n, t]\n        Y[n, t] = tile[0, {read}]"
    kernel = f"t = T.get_thread_binding()\nif {condition}:\n    for n in T.serial(2):{exchange}"
    assert faults(kernel) == ["divergent-barrier"] * is_hazard


# Which of these get a barrier between the store and the load was read from the compiler's CUDA.
@pytest.mark.parametrize(("condition", "code"), [("t < 48", "split-warp"), ("t % 2 == 0", "divergent-barrier")])
@pytest.mark.parametrize(
    ("before", "after", "is_split"),
    [
        ("", "", True),
        ("u = X[1, t]", " + u", True),
        ("u = Y[1, t]", " + u", False),
        ("", "\nelse:\n    Y[1, t] = 0", False),
    ],
)
def test_a_barrier_fits_between_the_statements_of_a_branch(condition, code, before, after, is_split):
    body = f"    {before}\n    tile[0, t] = X[0, t]\n    Y[0, t] = tile[0, (t + 34) % 48]{after}"
    source = source_of(f"t = T.get_thread_binding()\nif {condition}:\n{body}")
    findings = KernelFile(text=source).explain(target="sm_80", advice=False).kernel.findings
    assert (code in [finding.code for finding in findings]) is not is_split


@pytest.mark.parametrize(("end", "codes"), [("pass", ["missing-barrier"]), ("T.sync_threads()", [])])
def test_the_next_iteration_may_overwrite_what_is_still_being_read(end, codes):
    kernel = f"""
        t = T.get_thread_binding()
        for k in T.serial(4):
            tile[0, t] = X[k, t]
            T.sync_threads()
            Y[k, t] = tile[0, 127 - t]
            {end}
    """
    assert faults(kernel, pass_configs=NO_SYNC) == codes


@pytest.mark.parametrize(
    ("body", "is_hazard"),
    [
        ("T.copy(tile, Y[k * 8, 0])\n    T.copy(X[k * 8, 0], tile)", True),
        ("if k > 0:\n        T.copy(tile, Y[k * 8, 0])\n    T.copy(X[k * 8, 0], tile)", False),
        ("T.copy(A[0, 0], a)\n    T.gemm(a, a, acc, clear_accum=k == 0)\n    T.copy(acc, Y[0, 0])", False),
    ],
)
def test_a_read_before_any_write(body, is_hazard):
    assert faults(f"for k in T.serial(4):\n    {body}") == ["uninitialized-read"] * is_hazard


def test_hazards_can_be_skipped():
    source = SourceFile(source_of("T.copy(x, Y[0, 0])"))
    (kernel,) = source.read(None, {}, AssumedDevice(get_target("sm_90a"))).kernels
    found = [[finding.code for finding in lower_kernel(kernel, hazards=wanted).findings] for wanted in (True, False)]
    assert found == [["uninitialized-read"], []]
