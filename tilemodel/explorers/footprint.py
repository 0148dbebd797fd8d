"""A GEMM's tiles against a GPU's shared memory: the budget, and what the compiler takes once it reuses space."""

from typing import Any

from tilemodel.api.builder import KernelBuilder
from tilemodel.api.footprint import Tile, estimate_footprint
from tilemodel.backends.cuda import KernelReport, lower_kernel
from tilemodel.core.markup import Markup, join
from tilemodel.core.sizes import format_bytes, format_shape
from tilemodel.explorers import kit
from tilemodel.explorers.kit import palette, svg
from tilemodel.explorers.memory_map import memory_map
from tilemodel.hardware import Gpu, get_gpu, list_devices
from tilemodel.models.gemm.request import usual_accumulator

_SIZE = 4096
_OUTPUT_DTYPE = "float16"


def gemm_tiles(block_M: int, block_N: int, block_K: int, num_stages: int, dtype: str, staged: bool) -> list[Tile]:
    versions = max(num_stages, 1)
    tiles = [
        Tile("A_shared", (block_M, block_K), dtype, versions=versions),
        Tile("B_shared", (block_N, block_K), dtype, versions=versions),
    ]
    return [*tiles, Tile("C_shared", (block_M, block_N), _OUTPUT_DTYPE, versions=1)] if staged else tiles


def lower_matmul(tiles: list[Tile], num_stages: int, device: str) -> KernelReport:
    """The chapter's kernel, with these tiles in shared memory."""
    (block_m, block_k), (block_n, _), dtype = tiles[0].shape, tiles[1].shape, tiles[0].dtype
    threads = 256 if block_m * block_n > 128 * 128 else 128
    kernel = KernelBuilder("matmul", grid=(_SIZE // block_n, _SIZE // block_m), threads=threads)
    bx, by = kernel.block
    a, b = (kernel.buffer(name, (_SIZE, _SIZE), dtype.name, scope="global") for name in "AB")
    c = kernel.buffer("C", (_SIZE, _SIZE), _OUTPUT_DTYPE, scope="global")
    a_shared, b_shared, *staging = (kernel.buffer(tile.name, tile.shape, tile.dtype.name) for tile in tiles)
    result = kernel.buffer("C_local", (block_m, block_n), usual_accumulator(dtype).name, scope="fragment")
    kernel.fill(result)
    with kernel.pipelined(_SIZE // block_k, num_stages=num_stages) as k:
        kernel.copy(a[by * block_m, k * block_k], a_shared)
        kernel.copy(b[bx * block_n, k * block_k], b_shared)
        kernel.gemm(a_shared, b_shared, result, transpose_B=True)
    for c_shared in staging:
        kernel.copy(result, c_shared)
        result = c_shared
    kernel.copy(result, c[by * block_m, bx * block_n])
    return lower_kernel(kernel.build(), device=device)


def _budget_bar(tiles: list[Tile]) -> list[svg.Segment]:
    """One segment for each version of each tile."""
    return [
        svg.Segment(tile.name[0], tile.version_bytes, palette.series_colour(index))
        for index, tile in enumerate(tiles)
        for _ in range(tile.versions or 1)
    ]


def _verdict(budget_bytes: int, report: KernelReport, limit_bytes: int) -> Markup:
    budget, limit = format_bytes(budget_bytes), format_bytes(limit_bytes)
    if report.status != "ok" or report.shared_bytes is None:
        return join(
            kit.verdict("bad", f"The budget is {budget}, but {report.headline}"), kit.finding_list(report.findings)
        )
    taken = f"The compiler takes {format_bytes(report.shared_bytes)} of the {limit} that a block may have."
    if not report.fits:
        return kit.verdict("bad", f"The budget is {budget}: too big", f"{taken} Use fewer stages or a smaller tile.")
    if budget_bytes > limit_bytes:
        return kit.verdict("warn", f"The budget is {budget}, which is too much, yet it fits", taken)
    return kit.verdict("good", f"The budget is {budget}: it fits", taken)


def _draw(device: str, **knobs: Any) -> Markup:
    tiles = gemm_tiles(**knobs)
    budget_bytes, limit_bytes = estimate_footprint(tiles).total_bytes, get_gpu(device).target.smem_per_block_bytes
    report = lower_matmul(tiles, knobs["num_stages"], device)
    bar = svg.bars(
        {"The budget": _budget_bar(tiles)},
        alt=f"The tiles end to end take {format_bytes(budget_bytes)}.",
        describe=format_bytes,
        limits={"a block's limit": limit_bytes},
    )
    occupancy = report.occupancy and report.fits and kit.note(f"{report.occupancy.report().title}.")
    return join(_verdict(budget_bytes, report, limit_bytes), bar, memory_map(report), occupancy or None)


def _python(device: str, **knobs: Any) -> str:
    tiles = [
        f'    tm.Tile("{tile.name}", {tile.shape}, "{tile.dtype}", versions={tile.versions}),'
        for tile in gemm_tiles(**knobs)
    ]
    return "\n".join(["import tilemodel as tm", "tm.estimate_footprint([", *tiles, f'], device="{device}")'])


def _command(device: str, **knobs: Any) -> str:
    tiles = [f"{tile.name}={format_shape(tile.shape)}:{tile.dtype}:{tile.versions}" for tile in gemm_tiles(**knobs)]
    return kit.command_line("footprint", tile=tiles, device=device)


EXPLORER = kit.Explorer(
    name="footprint",
    title="Does this GEMM fit?",
    knobs=(
        kit.Slider("block_M", "block_M", (32, 64, 128, 256), 128),
        kit.Slider("block_N", "block_N", (32, 64, 128, 256), 128),
        kit.Slider("block_K", "block_K", (32, 64, 128), 64),
        kit.Slider("num_stages", "num_stages", range(7), 3),
        kit.Choice("dtype", "dtype of A and B", ("float16", "int8", "float32"), "float16"),
        kit.Choice(
            "device", "device", [each.name for each in list_devices().devices if isinstance(each, Gpu)], "RTX 4090"
        ),
        kit.Toggle("staged", "C goes through shared memory", True),
    ),
    draw=_draw,
    python=_python,
    command=_command,
    presets={
        "One stage too many": {"num_stages": 4},
        "The same on an H100": {"num_stages": 4, "device": "H100 SXM"},
        "C_shared decides": {"block_N": 256, "block_K": 32, "num_stages": 2},
    },
)
