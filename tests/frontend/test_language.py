"""What a kernel's body becomes. The rules are those of TileLang's eager builder and of its first simplification."""

import pytest

from tests.sources import HEADER, kernel_source, line_of, read
from tilemodel.ir.expressions import Op
from tilemodel.ir.statements import Call, Copy, If, Let, Loop, Store, Unresolved, walk

TILE = 'tile = T.alloc_shared((64, 64), "float16")\n'


def kernel_of(body, **parts):
    reading = read(kernel_source(body, **parts))
    assert reading.failure is None
    (kernel,) = reading.kernels
    return kernel


def kinds(kernel):
    return [type(statement).__name__ for statement in walk(kernel.body)]


def test_a_copy_from_one_element_takes_its_extents_from_the_other_side():
    (copy,) = kernel_of(TILE + "T.copy(A[bx * 64, 0], tile)").body
    assert (copy.source.extents, copy.destination.buffer.name, copy.destination.is_whole) == ((64, 64), "tile", True)


def test_range_is_a_loop_and_a_list_is_unrolled():
    kernel = kernel_of("for i in range(2, 10, 4):\n    Index[i] = 0\nfor j in [3, 5]:\n    Index[j] = 0")
    loop, *stores = kernel.body
    assert (type(loop), loop.extent, [store.indices for store in stores]) == (Loop, 2, [(3,), (5,)])


def test_a_constant_condition_picks_a_branch_and_a_run_time_one_stays():
    body = "if 2 > 3:\n    Index[0] = 0\nelif Index[bx] > 0:\n    Index[1] = 0\nelse:\n    Index[2] = 0"
    (branch,) = kernel_of(body).body
    assert (type(branch), branch.body[0].indices, branch.orelse[0].indices) == (If, (1,), (2,))


def test_bounds_decide_and_but_not_the_bitwise_form():
    assert kinds(kernel_of("if bx < 4 and bx >= 0:\n    Index[0] = 0")) == ["Store"]
    assert kinds(kernel_of("if (bx < 4) & (bx >= 0):\n    Index[0] = 0")) == ["If", "Store"]


def test_only_a_let_that_reads_memory_and_is_used_remains():
    let, store = kernel_of("row = bx * 2\nunused = Index[0]\npick = Index[row]\nIndex[pick] = row").body
    assert (type(let), let.variable.name, store.indices) == (Let, "pick", (let.variable,))


def test_assigning_to_a_variable_stores_to_it():
    kernel = kernel_of(
        'n = T.alloc_var("int32", init=0)\nwhile n < Index[0]:\n    n += 1\n    if n > 9:\n        break'
    )
    assert kinds(kernel) == ["Store", "While", "Store", "If", "Call"]
    assert {statement.buffer.name for statement in walk(kernel.body) if type(statement) is Store} == {"n"}


def test_a_macro_emits_and_stores_through_a_reference_but_a_plain_helper_emits_nothing():
    top = """
        @T.macro
        def load(source, tile, count: T.Ref):
            T.copy(source[0, 0], tile)
            count += 1
        def forgetful(source, tile):
            T.copy(source[0, 0], tile)
    """
    kernel = kernel_of(TILE + "load(A, tile, Index[3])\nforgetful(A, tile)", top=top)
    assert kinds(kernel) == ["Copy", "Store"]
    assert kernel.body[1].indices == (3,)


def test_a_reduction_of_shared_memory_is_staged_through_fragments():
    kernel = kernel_of(TILE + 'sums = T.alloc_shared((64,), "float16")\nT.reduce_sum(tile, sums, dim=-1)')
    assert kinds(kernel) == ["Copy", "Reduce", "Copy"]
    assert [buffer.name for buffer in kernel.buffers] == ["tile", "sums", "tile_frag", "sums_frag"]


def test_a_scan_of_a_fragment_is_staged_through_shared_memory():
    kernel = kernel_of('row = T.alloc_fragment((128,), "float32")\nT.cumsum(row)')
    assert (kinds(kernel), kernel.buffers[-1].size_bytes) == (["Copy", "Reduce", "Copy"], 512)


def test_a_view_shares_its_buffer_and_a_barrier_is_handed_over_as_memory():
    body = TILE + "flat = T.reshape(tile, (4096,))\nT.clear(flat)\nbar = T.alloc_barrier(128)\nT.barrier_wait(bar, 0)"
    kernel = kernel_of(body)
    fill, wait = kernel.body
    assert fill.destination.buffer.storage is kernel.buffers[0]
    assert (type(wait), wait.name, wait.args[0].buffer.name) == (Call, "mbarrier_wait_parity", "bar")


def test_layouts_are_kept_by_buffer():
    body = TILE + "T.annotate_layout({tile: T.Layout((64, 64), lambda i, j: [j, i])})"
    (layout,) = kernel_of(body).layouts.values()
    assert layout.offset_of(3 * 64 + 5) == 5 * 64 + 3


def test_persistent_loops_count_waves():
    (loop,) = kernel_of("for x, y in T.Persistent([5, 8], 4, bx):\n    Index[x * 8 + y] = 0").body
    assert (loop.kind, loop.extent) == ("persistent", 10)


def test_the_tile_scheduler_walks_in_a_while_loop():
    body = "walk = T.PersistentTileScheduler(4, 4, num_workers=4)\nwalk.init(bx)\nwhile walk.valid():\n"
    kernel = kernel_of(body + "    Index[walk.m_idx] = 0\n    walk.next_tile()")
    assert kinds(kernel) == ["Store"] * 4 + ["While"] + ["Store"] * 5


def test_a_store_to_a_slice_is_a_vectorized_loop():
    (loop,) = kernel_of("A[bx, 8:12] = A[0, 0:4]").body
    assert (loop.kind, loop.extent, loop.body[0].value.indices) == ("vectorized", 4, (0, loop.variable))


def test_if_and_then_frames():
    (branch,) = kernel_of("with T.If(Index[0] > 0), T.Then():\n    Index[1] = 0").body
    assert (type(branch.condition), branch.body[0].indices) == (Op, (1,))


def test_the_decorators_pass_configs_win_over_the_bodys():
    decorator = "@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_WGMMA: True})"
    body = 'T.annotate_pass_configs({"tl.disable_wgmma": False, "tl.enable_fast_math": True})'
    assert kernel_of(body, decorator=decorator).pass_configs == {"tl.disable_wgmma": True, "tl.enable_fast_math": True}


def test_eager_sizes_scalars_and_dynamic_shapes():
    source = HEADER + (
        "@tilelang.jit\n"
        "def scale(X, factor: T.float32, block: int = 32):\n"
        '    N = T.const("N")\n'
        '    M = T.dynamic("M")\n'
        "    X: T.Tensor[[M, N], T.float32]\n"
        "    with T.Kernel(T.ceildiv(M, block), threads=(32, 2)) as (bx,):\n"
        "        for i, j in T.Parallel(block, N):\n"
        "            X[bx * block + i, j] *= factor\n"
    )
    (kernel,) = read(source, N=48).kernels
    assert (kernel.threads, kernel.tensors[0].shape[1], kernel.body[0].extents) == (64, 48, (32, 48))
    assert kernel.tensors[0].shape[0].kind == "runtime"


def test_the_ascend_dialect():
    body = 'a = T.alloc_l1((64, 64), "float16")\nT.copy(A[0, 0], a, l2_cache_ctrl=1)'
    source = kernel_source(body).replace("tilelang.language", "tilelang.ascend.language").replace(", threads=128", "")
    (kernel,) = read(source).kernels
    assert (kernel.dialect, kernel.buffers[0].scope) == ("ascend", "shared.l1")
    assert kernel.body[0].options == {"l2_cache_ctrl": 1}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("T.copy(A, tile)", "shape"),
        ("T.copy(A[0], tile)", "2 dimensions"),
        ('T.gemm(tile, tile, T.alloc_fragment((64, 32), "float32"))', "cannot multiply"),
        ('T.gemm(tile, tile, T.alloc_fragment((64, 64), "float32"), wg_wait=-1)', "wg_wait"),
        ("if Index[0]: Index[1] = 0", "must be a bool"),
        ("Index[1] = T.if_then_else(Index[0], 1, 0)", "must be a bool"),
        ("assert bx is None, 'too wide'", "too wide"),
    ],
)
def test_what_tilelang_raises_on_is_an_error_at_its_line(line, words):
    source = kernel_source(TILE + line)
    failure = read(source).failure
    assert (failure.severity, failure.line) == ("error", line_of(source, line))
    assert words in failure.message


def test_an_unknown_call_is_marked_and_the_rest_is_read():
    source = kernel_source(TILE + "other.prepare(tile)\nT.copy(A[0, 0], tile)", top="import other")
    unresolved, copy = read(source).kernels[0].body
    assert (type(unresolved), unresolved.line, type(copy)) == (Unresolved, line_of(source, "prepare"), Copy)
    assert "other" in unresolved.cause


def test_what_an_unknown_condition_may_change_is_unknown():
    factory = "rows = 64\nif other.is_big():\n    rows = 128"
    kernel = kernel_of('T.clear(T.alloc_shared((rows, 64), "float16"))', top="import other", factory=factory)
    assert (kinds(kernel), kernel.buffers) == (["Unresolved"], [])


def test_a_list_that_an_unknown_condition_may_change_is_unknown():
    top = "import other\nROWS = [64]\nif other.is_big():\n    ROWS.insert(0, 128)"
    assert kinds(kernel_of('T.clear(T.alloc_shared((ROWS[0], 64), "float16"))', top=top)) == ["Unresolved"]


def test_unknown_pass_configs_are_not_taken_for_none():
    kernel = kernel_of("pass", top="import other", decorator="@tilelang.jit(pass_configs=other.FLAGS)")
    assert "pass configs" in kernel.body[0].cause


def test_a_failure_that_follows_from_an_unknown_is_not_a_refusal():
    body = TILE + "for k in T.serial(other.count):\n    T.gemm(tile[0:k, :], tile, tile)"
    assert "Unresolved" in kinds(kernel_of(body, top="import other"))


def test_running_a_compiled_kernel_leaves_the_values_beside_it_known():
    caller = "def main():\n    count, result = 4, make()()\n    assert count == 3\n    return make()\n"
    assert read(kernel_source() + caller, "main").failure.code == "kernel-raises"


def test_an_argument_of_im2col_that_is_given_twice_is_refused():
    assert kinds(kernel_of(TILE + "T.im2col(A, tile, 0, 0, 3, 1, 1, 1)")) == ["Copy"]
    assert "given pad twice" in read(kernel_source(TILE + "T.im2col(A, tile, 0, 0, 3, 1, 1, 1, pad=1)")).failure.message


HOST_GRID = """\
import tilelang.language as T
def make(rows, columns):
    @T.prim_func
    def kernel(A: T.Tensor((256, 64), "float16")):
        for i, j in T.grid(rows, columns):
            with T.Kernel(4, threads=64):
                T.fill(A, 1)
        with T.Kernel(4, threads=128):
            T.clear(A)
    return kernel
"""


@pytest.mark.parametrize(("rows", "columns", "threads"), [(2, 2, [64, 128]), (0, 2, [128]), (2, 0, [128])])
def test_a_host_loop_with_any_empty_axis_launches_nothing(rows, columns, threads):
    """The compiler's device module has just these kernels."""
    assert [kernel.threads for kernel in read(HOST_GRID, "make", rows=rows, columns=columns).kernels] == threads
