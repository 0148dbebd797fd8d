"""TileLang source from a short recipe: loops of many shapes, around loads and steps of many forms.

A recipe names a form from each table below. In a form, `{t}` is a shared tile of `{r}` rows, `{X}` the tensor that it
comes from, `{row}` and `k * BK` the corner of the part to load, and `{n}` a number that makes names unique.
"""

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
}
WRAPPERS = {
    "none": "",
    "serial": "for wave in T.serial(2):",
    "condition": "if bx < Index[2]:",
    "pipelined": "for wave in T.Pipelined(4, num_stages=2):",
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
    return form.replace("k * ", "bx * ").replace("[k]", "[bx]")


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
        if form := LOADS[loop["loads"][side]]:
            body.append(form.format(n=f"{number}{side}", **names))
        else:
            before.append(_outside(LOADS["copy"].format(**names)))
    body += [f"T.gemm(a{tiles}, b{tiles}, acc, transpose_B=True)", *_steps(loop["steps"], f"_{number}")]
    header = f"for k in T.Pipelined({TRIPS[loop['trips']]}, num_stages={loop['stages']}):"
    return before + _under(header, _under("if Index[k + 64] != 0:" * loop["masked"], body))


def source_of(case):
    loops = [line for number, loop in enumerate(case["loops"]) for line in _loop(loop, number)]
    first, last = (list(map(_outside, _steps(case[key], f"_{key}"))) for key in ("first", "last"))
    work = ["T.clear(acc)", *first, *loops, *last, "T.copy(acc, Total[by * BM, bx * BN])"]
    body = ["acc = T.alloc_fragment((BM, BN), 'float32')", *_under(WRAPPERS[case["wrapper"]], work)]
    head = HEAD.format(tile=tuple(case["tile"]), pass_configs=case["pass_configs"], threads=case["threads"])
    return head + textwrap.indent("\n".join(body), " " * 12) + "\n\n    return main\n"
