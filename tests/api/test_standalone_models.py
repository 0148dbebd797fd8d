"""`lower_copy` and `lower_gemm` answer as `lower_kernel` does, and their results are plain data."""

import pickle
import random
import re

import pytest

from tests.sweeps import IS_WHOLE, sample
from tilemodel import KernelBuilder, lower_copy, lower_gemm, lower_kernel, run_copy_scenarios, run_gemm_scenarios

TARGETS = ("sm_70", "sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120")
TRIPS = 4


def random_copy(rng):
    rows, columns = rng.choice([1, 8, 24, 64, 256]), rng.choice([1, 2, 4, 7, 24, 64])
    src, dst = rng.choice([("global", "shared")] * 2 + [("shared", "global")])
    return {
        "tile": (rows, columns),
        "tensor": (TRIPS * rows, rng.choice([columns, 1024, 1022, 1023])),
        "src": src,
        "dst": dst,
        "dtype": rng.choice(["float16", "float32", "int8"]),
        "num_stages": rng.choice([0, 1, 3]),
        "threads": rng.choice([128, 256]),
        "target": rng.choice(TARGETS),
        "disable_tma": rng.random() < 0.2,
        "prefer_instruction": rng.choice([None, None, None, "tma", "cp_async"]),
        rng.choice(["filled", "cleared"]): True,
    }


def copy_as_kernel(given, *, by_element=False):
    (rows, columns), hints = given["tile"], {key: given[key] for key in ("disable_tma", "prefer_instruction")}
    b = KernelBuilder(threads=given["threads"])
    tensor = b.buffer("G", given["tensor"], given["dtype"], scope="global")
    out, tile = (
        b.buffer("Out", given["tile"], given["dtype"], scope="global"),
        b.buffer("S", given["tile"], given["dtype"]),
    )
    with b.pipelined(TRIPS, num_stages=given["num_stages"]) as k:
        part = tensor[k * rows : (k + 1) * rows, 0:columns]
        if given["src"] == "shared":
            b.fill(tile, int("filled" in given))
            b.copy(tile, part, **hints)
        else:
            if by_element:
                with b.parallel(rows, columns) as (i, j):
                    b.store(tile[i, j], tensor[k * rows + i, j])
            else:
                b.copy(part, tile, **hints)
            with b.parallel(rows, columns) as (i, j):
                b.compute(out[i, j], out[i, j], tile[i, j])
    return lower_kernel(b.build(), target=given["target"])


def test_a_copy_gets_the_instruction_threads_and_width_of_its_kernel():
    rng, seen, widths = random.Random(0), set(), set()
    for given in sample(random_copy(rng) for _ in range(400)):
        copy, kernel = lower_copy(**given), copy_as_kernel(given)
        seen.add(copy.instruction)
        assert kernel.status == ("ok" if copy.works else "refused"), given
        if copy.works:
            assert (copy.instruction, copy.launch_threads) == (kernel.copies[0].instruction, kernel.launch_threads), (
                given
            )
        if copy.route == "pipeline" and copy.instruction == "CPAsync" and "cp-async-lost" not in str(copy):
            loop = copy_as_kernel(given, by_element=True).copies[0]
            assert f" {copy.cp_async_bytes} bytes at a time" in loop.reason, given
            widths.add(copy.cp_async_bytes)
    if IS_WHOLE:
        assert seen == {"Normal", "CPAsync", "BulkLoad", "BulkLoad1D", "BulkStore", "BulkStore1D", "refused"}
        assert widths == {4, 8, 16}


def random_gemm(rng):
    target = rng.choice(TARGETS)
    return {
        **{side: rng.choice([16, 32, 64, 96, 128]) for side in "mnk"},
        "dtype": rng.choice(["float16", "float16", "bfloat16", "float32", "float8_e4m3fn", "int8"]),
        "target": target,
        "threads": rng.choice([64, 128, 128, 256, 384]),
        "policy": rng.choice(["Square", "FullRow", "FullCol"]),
        "trans_a": rng.random() < 0.2,
        "trans_b": rng.random() < 0.6,
        "a_scope": rng.choice(["shared", "shared", "fragment"]),
        "c_scope": rng.choice(["fragment", "tmem"]) if target == "sm_100a" else "fragment",
    }


def gemm_as_kernel(given):
    m, n, k, dtype = (given[key] for key in ("m", "n", "k", "dtype"))
    b = KernelBuilder(threads=given["threads"])
    b.gemm(
        b.buffer("A", (k, m) if given["trans_a"] else (m, k), dtype, scope=given["a_scope"]),
        b.buffer("B", (n, k) if given["trans_b"] else (k, n), dtype),
        b.buffer("C", (m, n), "int32" if dtype == "int8" else "float32", scope=given["c_scope"]),
        transpose_A=given["trans_a"],
        transpose_B=given["trans_b"],
        policy=given["policy"],
        mbar=b.barrier("done") if given["c_scope"] == "tmem" else None,
    )
    return lower_kernel(b.build(), target=given["target"], advice=False).gemms[0]


def test_a_gemm_gets_the_instruction_partition_and_shape_of_its_kernel():
    rng, seen = random.Random(0), set()
    for given in (random_gemm(rng) for _ in range(400)):
        gemm, built = lower_gemm(**given), gemm_as_kernel(given)
        seen.add(gemm.instruction)
        assert (gemm.instruction, gemm.warp_partition, gemm.reason) == (
            built.instruction,
            built.warp_partition,
            built.reason,
        )
        assert built.shape == (given["m"], given["n"], given["k"])
    assert seen >= {"fma", "mma", "wgmma", "tcgen05", "refused"}


def test_results_pickle_and_compare_equal_afterwards():
    rng = random.Random(1)
    results = [run_copy_scenarios(), run_gemm_scenarios()]
    for _ in range(30):
        results += [lower_copy(**random_copy(rng)), lower_gemm(**random_gemm(rng))]
    for result in results:
        again = pickle.loads(pickle.dumps(result))
        assert (again, str(again), again.to_dict()) == (result, str(result), result.to_dict())


def test_a_results_arguments_cannot_be_changed():
    with pytest.raises(TypeError, match="new dict"):
        lower_copy(tile="64x64").arguments["threads"] = 256


@pytest.mark.parametrize(
    ("target", "writer", "works"),
    [("sm_90a", "cleared", False), ("sm_100a", "cleared", True), ("sm_100a", "filled", False)],
)
def test_only_a_clear_from_sm_100_on_need_not_divide_among_the_threads(target, writer, works):
    """As TileLang 0.1.15 does: there it emits st.bulk."""
    assert lower_copy(tile="24x24", src="shared", dst="global", target=target, **{writer: True}).works == works


@pytest.mark.parametrize(
    ("target", "transposed", "instruction"),
    [("sm_100a", True, "STSM"), ("sm_120", True, "STSM"), ("sm_100a", False, "Normal"), ("sm_90a", True, "Normal")],
)
def test_stmatrix_stores_bytes_from_a_transposed_fragment(target, transposed, instruction):
    """As TileLang 0.1.15 does: it emits ptx_stmatrix_m16n8_x4_trans. On sm_90a, wgmma reads this A from registers."""
    b = KernelBuilder()
    a, c = b.buffer("A", (64, 64), "float16", scope="fragment"), b.buffer("C", (64, 64), "float32", scope="fragment")
    b.gemm(a, b.buffer("B", (64, 64), "float16"), c, transpose_A=transposed)
    b.copy(a, b.buffer("S", (64, 64), "float8_e4m3fn"))
    report = lower_kernel(b.build(), target=target)
    assert report.copies[0].instruction == instruction
    assert report.gemms[0].instruction == ("wgmma" if target == "sm_90a" else "mma")


@pytest.mark.parametrize(("rows", "columns", "size"), [(256, 2, 8), (1024, 4, 16), (1024, 1, 16), (96, 2, 4)])
def test_short_rows_are_fused_into_one_vector(rows, columns, size):
    """The sizes are those of TileLang 0.1.15's cp.async, for the T.copy and for the T.Parallel alike."""
    given = {"tile": (rows, columns), "tensor": (TRIPS * rows, columns), "src": "global", "dtype": "float16"}
    given |= {"num_stages": 2, "threads": 128, "target": "sm_80", "disable_tma": False, "prefer_instruction": None}
    assert lower_copy(**given).cp_async_bytes == size
    assert f" {size} bytes at a time" in copy_as_kernel(given, by_element=True).copies[0].reason


TILE = {"m": 128, "n": 128, "k": 64}
_TYPED = re.compile(r"\w+ ?= ?(?:\{.*?\}|True|False|\d+|T\.alloc_barrier\(1\))")


@pytest.mark.parametrize(
    ("function", "given", "instruction"),
    [
        (lower_gemm, TILE | {"dtype": "fp8"}, "wgmma"),
        (lower_gemm, TILE | {"dtype": "fp8", "trans_a": True}, "wgmma"),
        (lower_gemm, TILE | {"m": 32}, "wgmma"),
        (lower_gemm, TILE | {"k": 24}, "wgmma"),
        (lower_gemm, TILE | {"disable_wgmma": True}, "wgmma"),
        (lower_gemm, TILE | {"target": "sm_100a", "c_scope": "tmem", "has_mbar": False}, "tcgen05"),
        (lower_gemm, TILE | {"use_2cta": True}, "wgmma"),
        (lower_copy, {"tile": "8x16", "num_stages": 2, "target": "sm_80"}, "CPAsync"),
        (lower_copy, {"tile": "64x64", "num_stages": 2, "dynamic_width": True}, "Normal"),
    ],
)
def test_a_printed_fix_can_be_typed_as_it_stands(command, function, given, instruction):
    before = function(**given).findings[0]
    typed = _TYPED.findall(before.fix.partition("; or")[0])
    tilelang = type("T", (), {"alloc_barrier": lambda count: object()})
    after = function(**given | eval(f"dict({', '.join(typed)})", {"T": tilelang}))
    assert after.instruction == instruction
    assert before.code not in [finding.code for finding in after.findings]

    flags = ["--no-mbar" if key == "has_mbar" else f"--{key}={value}" for key, value in given.items()]
    flags += ["--" + re.sub(r'pass_configs=\{"(.*)":(.*)\}', r"\1=\2", each.replace(" ", "")) for each in typed]
    assert command(function.__name__.removeprefix("lower_"), *flags, "--json").json["instruction"] == instruction
