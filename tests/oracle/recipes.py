"""TileLang source from a short recipe: loops of many shapes, around loads and steps of many forms.

A recipe names a form from each table below. In a form, `{t}` is a shared tile of `{r}` rows, `{X}` the tensor that it
comes from, `{row}` and `k * BK` the corner of the part to load, and `{n}` a number that makes names unique.
"""

import re
import textwrap

ELEMENTS = "for i, j in T.Parallel({r}, BK):\n    "
LOADS = {
    "copy": "T.copy({X}[{row}, k * BK], {t})",
    "no_tma": "T.copy({X}[{row}, k * BK], {t}, disable_tma=True)",
    "converted": "T.copy(Wide[{row}, k * BK], {t})",
    "odd_stride": "T.copy(Odd[{row}, k * BK], {t})",
    "elements": ELEMENTS + "{t}[i, j] = {X}[{row} + i, k * BK + j]",
    "transposed": ELEMENTS + "{t}[i, j] = {X}[k * BK + j, {row} + i]",
    "zero_filled": ELEMENTS + "{t}[i, j] = T.if_then_else({row} + i < Index[0], {X}[{row} + i, k * BK + j], 0)",
    "scaled": ELEMENTS + "{t}[i, j] = {X}[{row} + i, k * BK + j] * 2",
    "branched": ELEMENTS + "if i < Index[1]:\n        {t}[i, j] = {X}[{row} + i, k * BK + j]",
    "gathered": ELEMENTS + "{t}[i, j] = {X}[Index[k * {r} + i], j]",
    "gathered_by_shared": "rows{n} = T.alloc_shared(({r},), 'int32')\nT.copy(Index[k * {r}], rows{n})\n"
    + ELEMENTS
    + "{t}[i, j] = {X}[rows{n}[i], j]",
    "gathered_by_fragment": "rows{n} = T.alloc_fragment(({r},), 'int32')\n"
    "for i in T.Parallel({r}):\n    rows{n}[i] = Index[k * {r} + i]\n" + ELEMENTS + "{t}[i, j] = {X}[rows{n}[i], j]",
    "gathered_by_let": ELEMENTS + "row{n} = Index[k * {r} + i]\n    {t}[i, j] = {X}[row{n}, j]",
    "paged": "page{n} = Index[k]\nT.copy({X}[page{n} * {r}, 0], {t})",
    "paged_inline": "T.copy({X}[Index[k] * {r}, 0], {t})",
    "paged_by_variable": "page{n} = T.alloc_var('int32')\npage{n} = Index[k] * {r}\nT.copy({X}[page{n}, 0], {t})",
    "through_fragment": "held{n} = T.alloc_fragment(({r}, BK), 'float16')\n"
    "T.copy({X}[{row}, k * BK], held{n})\nT.copy(held{n}, {t})",
    "unpacked": "raw{n} = T.alloc_shared(({r}, BK), 'int8')\nT.copy(Bytes[{row}, k * BK], raw{n})\n"
    + ELEMENTS
    + "{t}[i, j] = T.cast(raw{n}[i, j], 'float16')",
    "rescaled_in_place": "T.copy({X}[{row}, k * BK], {t})\n" + ELEMENTS + "{t}[i, j] = {t}[i, j] * 2",
    "guarded": "if Index[k] > 0:\n    T.copy({X}[{row}, k * BK], {t})",
    "either": "if Index[k] > 0:\n    T.copy({X}[{row}, k * BK], {t})\nelse:\n    T.copy({X}[0, k * BK], {t})",
    "halves": "T.copy({X}[{row}, k * BK], {t}[: {r} // 2, :])\nT.copy({X}[0, k * BK], {t}[{r} // 2 :, :])",
    "by_rows": "for part in T.serial({r} // 16):\n"
    "    T.copy({X}[{row} + part * 16, k * BK], {t}[part * 16 : part * 16 + 16, :])",
    "asynchronous": "T.async_copy({X}[{row}, k * BK], {t})\nT.ptx_wait_group(0)",
    "before_loop": "",
    "any_height": "T.copy(Tall[{row}, k * BK], {t})",
    "any_width": "T.copy(Long[{row}, k * BK], {t})",
    "any_width_by_elements": ELEMENTS + "{t}[i, j] = Long[{row} + i, k * BK + j]",
    "any_height_by_elements": ELEMENTS + "{t}[i, j] = Tall[{row} + i, k * BK + j]",
    "packed": "T.copy(Packed[k * {r}, 0], {t})",
    "shifted": "T.copy({X}[{row}, k * BK + 1], {t})",
    "loaded_column": "T.copy({X}[{row}, Index[k]], {t})",
    "clamped": ELEMENTS + "{t}[i, j] = {X}[T.min({row} + i, Index[0]), k * BK + j]",
    "repeated": ELEMENTS + "{t}[i, j] = {X}[{row} + i, k]",
    "narrowed": ELEMENTS + "{t}[i, j] = Wide[{row} + i, k * BK + j]",
    "flattened": "for i in T.Parallel({r} * BK):\n    {t}[i // BK, i % BK] = {X}[{row} + i // BK, k * BK + i % BK]",
    "row_loop": "for i in T.serial({r}):\n    for j in T.Parallel(BK):\n        {t}[i, j] = {X}[{row} + i, k * BK + j]",
    "by_threads": "thread{n} = T.get_thread_binding()\nfor part in T.serial({r} * BK // 1024):\n"
    "    for j in T.vectorized(8):\n        at = (part * 128 + thread{n} % 128) * 8\n"
    "        {t}[at // BK, at % BK + j] = {X}[{row} + at // BK, k * BK + at % BK + j]",
    "unrolled": "for part in T.unroll(2, explicit=True):\n"
    "    T.copy({X}[{row} + part, k * BK], {t}[part * {r} // 2 : (part + 1) * {r} // 2, :])",
    "cleared_first": "T.clear({t})\nT.copy({X}[{row}, k * BK], {t})",
    "early_only": "if k < 4:\n    T.copy({X}[{row}, k * BK], {t})",
    "asks_tma": "T.copy({X}[{row}, k * BK], {t}, prefer_instruction='tma')",
    "asks_cp_async": "T.copy({X}[{row}, k * BK], {t}, prefer_instruction='cp_async')",
    "through_shared": "raw{n} = T.alloc_shared(({r}, BK), 'float16')\nT.copy({X}[{row}, k * BK], raw{n})\n"
    "T.copy(raw{n}, {t})",
    "through_view": "T.copy(Flat[k * {r} * BK], T.reshape({t}, ({r} * BK,)))",
    "turned": "raw{n} = T.alloc_shared((BK, {r}), 'float16')\nT.copy({X}[k * BK, {row}], raw{n})\n"
    "T.transpose(raw{n}, {t})",
}

TILE = "for i, j in T.Parallel(BM, BN):\n    "
STEPS = {
    "scale_from_shared": "scale{n} = T.alloc_shared((BN,), 'float32')\nT.copy(Scale[k * BN], scale{n})\n"
    + TILE
    + "acc[i, j] *= scale{n}[j]",
    "scale_by_elements": "scale{n} = T.alloc_shared((BM,), 'float32')\n"
    "for i in T.Parallel(BM):\n    scale{n}[i] = Scale[k * BM + i]\n" + TILE + "acc[i, j] *= scale{n}[i]",
    "scale_from_fragment": "scale{n} = T.alloc_fragment((BN,), 'float32')\nT.copy(Scale[k * BN], scale{n})\n"
    + TILE
    + "acc[i, j] *= scale{n}[j]",
    "scale_from_global": TILE + "acc[i, j] *= Scale[k]",
    "bias": "bias{n} = T.alloc_shared((BM, BN), 'float32')\nT.copy(Wide[by * BM, k * BN], bias{n})\n"
    + TILE
    + "acc[i, j] += bias{n}[i, j]",
    "row_maxima": "top{n} = T.alloc_fragment((BM,), 'float32')\nT.reduce_max(acc, top{n}, dim=1)\n"
    + TILE
    + "acc[i, j] -= top{n}[i]",
    "column_sums": "sums{n} = T.alloc_fragment((BN,), 'float32')\nT.reduce_sum(acc, sums{n}, dim=0)\n"
    "T.copy(sums{n}, Sums[k * BN])",
    "second_gemm": "p{n} = T.alloc_shared((BM, BN), 'float16')\nv{n} = T.alloc_shared((BN, BN), 'float16')\n"
    "T.copy(acc, p{n})\nT.copy(B[k * BN, 0], v{n})\nT.gemm(p{n}, v{n}, acc)",
    "staged_store": "out{n} = T.alloc_shared((BM, BN), 'float16')\nT.copy(acc, out{n})\n"
    "T.copy(out{n}, C[by * BM, k * BN])",
    "staged_by_elements": "out{n} = T.alloc_shared((BM, BN), 'float32')\n"
    + TILE
    + "acc[i, j] = T.max(acc[i, j], 0)\n    out{n}[i, j] = acc[i, j]\n"
    + TILE
    + "C[by * BM + i, k * BN + j] = out{n}[i, j]",
    "staged_atomic": "out{n} = T.alloc_shared((BM, BN), 'float32')\nT.copy(acc, out{n})\n"
    "T.atomic_add(Total[by * BM, k * BN], out{n})",
    "running_sum": "run{n} = T.alloc_shared((BN,), 'float32')\nT.copy(Scale[k * BN], run{n})\n"
    "T.cumsum(run{n}, dim=0)\n" + TILE + "acc[i, j] *= run{n}[j]",
    "scalar_in_shared": "flag{n} = T.alloc_shared((1,), 'float32')\nflag{n}[0] = Scale[k]\n"
    + TILE
    + "acc[i, j] *= flag{n}[0]",
    "store": "T.copy(acc, C[by * BM, k * BN])",
    "sync": "T.sync_threads()",
    "atomic_by_tma": "out{n} = T.alloc_shared((BM, BN), 'float32')\nT.copy(acc, out{n})\n"
    "T.atomic_add(Total[by * BM, k * BN], out{n}, use_tma=True)",
    "reduce_shared": "part{n} = T.alloc_shared((8, 256), 'float32')\nsums{n} = T.alloc_shared((8,), 'float32')\n"
    "T.copy(Wide[by * 8, k * 256], part{n})\nT.reduce_sum(part{n}, sums{n}, dim=1)\nT.copy(sums{n}, Sums[k * 8])",
    "two_vectors": "z{n} = T.alloc_shared((128,), 'float32')\ny{n} = T.alloc_shared((128,), 'float32')\n"
    "for i in T.Parallel(128):\n    z{n}[i] = Scale[k * 128 + i]\n    y{n}[i] = Scale[i]\n"
    + TILE
    + "acc[i, j] += z{n}[i] * y{n}[j]",
    "let_from_shared": "gate{n} = T.alloc_shared((BM,), 'float32')\nT.copy(Scale[k * BM], gate{n})\n"
    "last{n} = gate{n}[BM - 1]\n" + TILE + "acc[i, j] *= gate{n}[i] - last{n}",
    "static_scale": "scale{n} = T.alloc_shared((BN,), 'float32', scope='shared')\nT.copy(Scale[k * BN], scale{n})\n"
    + TILE
    + "acc[i, j] *= scale{n}[j]",
    "one_thread": "flag{n} = T.alloc_shared((4,), 'float32')\n"
    "if T.get_thread_binding() == 0:\n    flag{n}[0] = Scale[k]\nT.sync_threads()\n" + TILE + "acc[i, j] *= flag{n}[0]",
    "cleared_counts": "counts{n} = T.alloc_shared((64,), 'int32')\nT.clear(counts{n})\n"
    "for i in T.Parallel(256):\n    T.atomic_add(counts{n}[Index[k * 256 + i] % 64], 1)\n"
    "T.copy(counts{n}, Sums[k * 64])",
    "guarded_store": "out{n} = T.alloc_shared((BM, BN), 'float16')\n"
    "if by < size:\n    T.copy(acc, out{n})\n    T.copy(out{n}, C[by * BM, k * BN])",
    "staged_ragged": "out{n} = T.alloc_shared((BM, BN), 'float16')\nT.copy(acc, out{n})\n"
    "T.copy(out{n}, Long[by * BM, k * BN])",
    "padded_staging": "out{n} = T.alloc_shared((BM, BN), 'float16')\n"
    "T.annotate_layout({{out{n}: T.Layout((BM, BN), lambda y, x: [y * (BN + 8) + x])}})\n"
    "T.copy(acc, out{n})\nT.copy(out{n}, C[by * BM, k * BN])",
    "swizzled_staging": "out{n} = T.alloc_shared((BM, BN), 'float32')\n"
    "T.annotate_layout({{out{n}: tilelang.layout.make_swizzled_layout(out{n})}})\n"
    "T.copy(acc, out{n})\nT.copy(out{n}, Total[by * BM, k * BN])",
    "vector_store": "line{n} = T.alloc_shared((256,), 'float32')\n"
    "for i in T.Parallel(256):\n    line{n}[i] = Scale[k * 256 + i] + 1\nT.copy(line{n}, Scale[by * 256])",
}

# What the loop does with its two tiles, `{a}` and `{b}`.
USES = {
    "gemm": "T.gemm({a}, {b}, acc, transpose_B=True)",
    "from_registers": "left{n} = T.alloc_fragment((BM, BK), 'float16')\nT.copy({a}, left{n})\n"
    "T.gemm(left{n}, {b}, acc, transpose_B=True)",
    "sliced": "for part in T.serial(BK // 16):\n"
    "    T.gemm({a}[:, part * 16 : part * 16 + 16], {b}[:, part * 16 : part * 16 + 16], acc, transpose_B=True)",
    "elementwise": TILE + "acc[i, j] += {a}[i, j % BK] * {b}[j, 0]",
    "by_hand": "for depth in T.serial(BK):\n    " + TILE + "    acc[i, j] += {a}[i, depth] * {b}[j, depth]",
    "guarded": "if Index[k + 8] > 0:\n    T.gemm({a}, {b}, acc, transpose_B=True)",
    "stored": "T.copy({a}, C[by * BM, k * BK])\nT.copy({b}, Packed[k * BN, 0])",
}
LAYOUTS = {
    "swizzled": "tilelang.layout.make_swizzled_layout({t})",
    "linear": "tilelang.layout.make_linear_layout({t})",
    "padded": "T.Layout(({r}, BK), lambda y, x: [y * (BK + 8) + x])",
    "by_columns": "T.Layout(({r}, BK), lambda y, x: [x, y])",
}

TRIPS = {
    "one": "1",
    "two": "2",
    "three": "3",
    "many": "8",
    "from_two": "2, 8",
    "by_block": "by + 1",
    "from_block": "by, 16",
    "bounded": "T.min(by + 4, 8)",
    "run_time": "T.ceildiv(size, BK)",
    "loaded": "Index[by]",
    "window": "by * 4, by * 4 + 4",
    "between_loaded": "Index[by], Index[by + 1]",
    "from_loaded": "Index[by], 16",
    "between_named": "start, Index[by + 1]",
    "from_named": "start, 16",
    "from_named_tile": "start // 64, T.ceildiv(size, 64)",
    "banded": "T.max(by - 2, 0), by + 1",
}
WRAPPERS = {
    "none": "",
    "serial": "for wave in T.serial(2):",
    "condition": "if bx < Index[2]:",
    "pipelined": "for wave in T.Pipelined(4, num_stages=2):",
    "persistent": "for across, down in T.Persistent([4, 4], 8, bx):",
    "while": "while Index[3] > bx:",
}

HEAD = """\
import tilelang
import tilelang.language as T

BM, BN, BK = {tile}


@tilelang.jit(pass_configs={pass_configs})
def recipe():
    size = T.dynamic("size")

    @T.prim_func
    def main(
        A: T.Tensor((2048, 2048), "float16"),
        B: T.Tensor((2048, 2048), "float16"),
        Odd: T.Tensor((2048, 2044), "float16"),
        Wide: T.Tensor((2048, 2048), "float32"),
        Bytes: T.Tensor((2048, 2048), "int8"),
        Tall: T.Tensor((size, 2048), "float16"),
        Long: T.Tensor((2048, size), "float16"),
        Packed: T.Tensor((4096, BK), "float16"),
        Flat: T.Tensor((1048576,), "float16"),
        Index: T.Tensor((4096,), "int32"),
        Scale: T.Tensor((4096,), "float32"),
        Sums: T.Tensor((size,), "float32"),
        Total: T.Tensor((2048, 2048), "float32"),
        C: T.Tensor((2048, 2048), "float16"),
    ):
        with T.Kernel(8, 8, threads={threads}) as (bx, by):
"""


def _under(header, lines):
    return [header, textwrap.indent("\n".join(lines), "    ")] if header else lines


def _outside(form):
    return re.sub(r"\bk\b", "bx", form)


def _steps(names, tag):
    return [STEPS[name].format(n=f"{tag}{index}") for index, name in enumerate(names)]


def _loop(loop, number):
    """The allocations and statements that come first, and the loop itself."""
    tiles = 0 if loop["reuses_tiles"] else number
    before, body = [], []
    for side, (tensor, rows, block) in enumerate((("A", "BM", "by"), ("B", "BN", "bx"))):
        names = {"X": tensor, "r": rows, "row": f"{block} * {rows}", "t": f"{tensor.lower()}{tiles}"}
        if tiles == number:
            before.append(f"{names['t']} = T.alloc_shared(({rows}, BK), 'float16')")
            if layout := loop.get("layouts", ("", ""))[side]:
                before.append(f"T.annotate_layout({{{names['t']}: {LAYOUTS[layout].format(**names)}}})")
        if form := LOADS[loop["loads"][side]]:
            body.append(form.format(n=f"{number}{side}", **names))
        else:
            before.append(_outside(LOADS["copy"].format(**names)))
    use = USES[loop.get("use", "gemm")].format(a=f"a{tiles}", b=f"b{tiles}", n=number)
    body += [use, *_steps(loop["steps"], f"_{number}")]
    header = f"for k in T.Pipelined({TRIPS[loop['trips']]}, num_stages={loop['stages']}):"
    return before + _under(header, _under("if Index[k + 64] != 0:" * loop["masked"], body))


def source_of(case):
    loops = [line for number, loop in enumerate(case["loops"]) for line in _loop(loop, number)]
    first, last = (list(map(_outside, _steps(case[key], f"_{key}"))) for key in ("first", "last"))
    work = ["T.clear(acc)", *first, *loops, *last, "T.copy(acc, Total[by * BM, bx * BN])"]
    body = [
        "start = Index[by]",
        "acc = T.alloc_fragment((BM, BN), 'float32')",
        *_under(WRAPPERS[case["wrapper"]], work),
    ]
    head = HEAD.format(tile=tuple(case["tile"]), pass_configs=case["pass_configs"], threads=case["threads"])
    return head + textwrap.indent("\n".join(body), " " * 12) + "\n\n    return main\n"
