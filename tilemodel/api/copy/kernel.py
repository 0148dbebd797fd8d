"""The smallest kernel around one copy, which `lower_copy` puts through the compiler's passes."""

from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.hardware import DType, get_dtype
from tilemodel.ir import buffers
from tilemodel.ir.buffers import Buffer, Pointer, Region
from tilemodel.ir.expressions import Index, Var
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Call, Copy, Fill, Gemm, Kernel, Loop, Statement
from tilemodel.models.copy.facts import Hints
from tilemodel.models.gemm.request import usual_accumulator

# The side of the GEMM that the tile does not give: N where the tile is operand A, K where it is the accumulator.
GEMM_COLUMNS = 64
GEMM_DEPTH = 32
COPY_LINE, FILL_LINE, GEMM_LINE = 1, 2, 3  # by which a finding tells what it is about
PASS_CONFIGS = {f"tl.{name}": name for name in ("disable_tma_lower", "disable_warp_specialized", "enable_async_copy")}


class Setting(NamedTuple):
    """The arguments of `lower_copy`, once they are read. `tensor` and `strides` are None if neither side is global."""

    tile: tuple[int, ...]
    src: str
    dst: str
    dtype: DType
    dst_dtype: DType
    tensor: tuple[int, ...] | None
    strides: tuple[int, ...] | None
    col_offset: int
    num_stages: int | None
    threads: int
    hints: Hints
    gemm: bool
    filled: bool
    cleared: bool
    dynamic_width: bool
    pipeline_managed: bool
    has_layout_map: bool

    @property
    def gemm_scope(self) -> str:
        """The side that a GEMM uses: it produces what leaves a fragment or tensor memory, and reads any other tile."""
        return self.src if self.src in ("fragment", "tmem") or self.dst == "global" else self.dst


def _side(setting: Setting, name: str, scope: str, dtype: DType, trip: Index) -> Region:
    """A tile on chip, or the tile of the tensor that a loop has reached on its way down the first axis."""
    if scope != "global" or setting.tensor is None:
        return Buffer(name, setting.tile, dtype.name, buffers.SCOPES[scope]).whole
    tensor = Buffer("the tensor", setting.tensor, dtype.name, line=COPY_LINE, strides=setting.strides)
    if setting.dynamic_width:
        tensor = Buffer("the tensor", (*setting.tensor[:-1], Var("width", "runtime", 1)), dtype.name)
    first, *others = *(0 for _ in setting.tile[1:]), setting.col_offset
    return Region(tensor, (trip * setting.tile[0] + first, *others), setting.tile)


def _gemm_from(tile: Region) -> Gemm:
    (rows, depth), dtype = tile.extents, tile.buffer.dtype
    b = Buffer("B", (GEMM_COLUMNS, depth), dtype, buffers.SHARED)
    c = Buffer("C", (rows, GEMM_COLUMNS), usual_accumulator(get_dtype(dtype)).name, buffers.FRAGMENT)
    return Gemm(tile, b.whole, c.whole, transpose_b=True, line=GEMM_LINE)


def _gemm_into(tile: Region) -> Gemm:
    dtype = {"int32": "int8", "float64": "float64"}.get(tile.buffer.dtype, "float16")
    a, b = (Buffer("an operand", (side, GEMM_DEPTH), dtype, buffers.SHARED).whole for side in tile.extents)
    mbar = Pointer(Buffer("mbar", (1,), "uint64", buffers.BARRIER, options={"arrive_count": (1,)}).whole, "rw")
    options = {"mbar": mbar} if tile.buffer.scope == buffers.TMEM else {}
    return Gemm(a, b, tile, transpose_b=True, options=options, line=GEMM_LINE)


def _around(copy: Copy, setting: Setting) -> list[Statement]:
    """The copy, after what writes its source and before what reads its destination."""
    body: list[Statement] = [copy]
    accumulates = setting.gemm and setting.src in ("fragment", "tmem")
    if accumulates:
        body.insert(0, _gemm_into(copy.source))
    elif (setting.filled or setting.cleared) and setting.src in ("shared", "fragment"):
        body.insert(0, Fill(copy.source, 0 if setting.cleared else 1, FILL_LINE))
    if setting.gemm and not accumulates:
        return [*body, _gemm_from(copy.source if setting.dst == "global" else copy.destination)]
    if setting.dst == "tmem" and setting.dst_dtype.bits == 32 and len(setting.tile) == 2:
        return [*body, _gemm_into(copy.destination)]  # nothing else gives tensor memory a layout
    return [*body, Call("read", (Pointer(copy.destination, "r"),))] if setting.dst == "shared" else body


def build_kernel(setting: Setting) -> tuple[Kernel, Copy]:
    hints, length = setting.hints, (setting.tensor or setting.tile)[0] - setting.col_offset * (len(setting.tile) == 1)
    trips = 1 if setting.num_stages is None else max(ceil_div(length, setting.tile[0]), 1)
    trip = counter("k", "loop", trips)
    sides = (("src", setting.src, setting.dtype), ("dst", setting.dst, setting.dst_dtype))
    source, destination = (_side(setting, *side, trip if trips > 1 else 0) for side in sides)
    options = {name: value for name, value in hints._asdict().items() if value and name not in PASS_CONFIGS.values()}
    if hints.op == "tma_copy":
        options["barrier"] = None  # a load must name one, and which one changes nothing here
    copy = Copy(source, destination, options.pop("op"), options, COPY_LINE)
    body = _around(copy, setting)
    used = dict.fromkeys(region.buffer for statement in body for side in statement.accesses() for region in side)
    if setting.num_stages and not setting.pipeline_managed:
        body = [Loop(trip, 0, trips, body, "pipelined", setting.num_stages, line=COPY_LINE)]
    elif setting.num_stages is not None:
        body = [Loop(trip, 0, trips, body)]
    on_chip = [buffer for buffer in used if buffer.scope != buffers.GLOBAL]
    tensors = [buffer for buffer in used if buffer.scope == buffers.GLOBAL]
    configs = {key: getattr(hints, name) for key, name in PASS_CONFIGS.items()}
    return Kernel("copy", body, on_chip, tensors, thread_extents=(setting.threads, 1, 1), pass_configs=configs), copy
