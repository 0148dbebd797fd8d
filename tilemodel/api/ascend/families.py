"""Two families of Ascend kernels, written out from a few sizes: a tiled GEMM, and an element-wise loop."""

from collections.abc import Sequence

from tilemodel.api.arguments import read_switches
from tilemodel.api.ascend.arguments import DEFAULT_DEVICE, modelled_dtype, modelled_npu, parse_tile
from tilemodel.api.ascend.schedule import AscendSchedule, schedule_program
from tilemodel.core.errors import InputError, choose
from tilemodel.core.sizes import format_shape, parse_size
from tilemodel.hardware import Device, DType, get_dtype
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version
from tilemodel.models.ascend import rules
from tilemodel.models.ascend.program import Allocation, Halving, MathCall, Product, Program, Task
from tilemodel.models.ascend.rules import charged_bytes, stored_bytes

OPERAND_STORAGES = ("L1", "L0")
EPILOGUES = ("gm", "ub", "relu")
# The tiles that each operation reads, and the rate that it is charged at.
OPERATIONS = {
    "add": ("AB", "add"),
    "mul": ("AB", "mul"),
    "div": ("AB", "div"),
    "max": ("AB", "min_max"),
    "relu": ("A", "min_max"),
    "exp": ("A", "intrinsic"),
}
_ACCUMULATOR = get_dtype("float32")  # int32 for int8, which is as wide


def _epilogue_tasks(epilogue: str, m: int, n: int) -> list[Task]:
    if epilogue == "gm":
        return [Task("C:L0C->GM", rules.copy_cost("L0C", "GM", _ACCUMULATOR.bytes_for(m * n)), ("C_l0c",))]
    rows, row_bytes = m // 2, _ACCUMULATOR.bytes_for(n)
    half_bytes = rows * row_bytes
    halving, cost = Halving((m, n), (rows, n)), rules.dual_copy_cost(half_bytes, row_bytes)
    split = Task("C:L0C->UB", cost, ("C_l0c",), ("C_ub",), operations=(halving,))
    store = Task("C:UB->GM", rules.copy_cost("UB", "GM", half_bytes, row_bytes if rows > 1 else None), ("C_ub",))
    if epilogue == "ub" or not rows:
        return [split, store]
    return [split, Task("relu", rules.vector_cost((rows, n), ["min_max"], 2, half_bytes), ("C_ub",), ("C_ub",)), store]


def _gemm_program(product: Product, num_stages: int, epilogue: str, persistent: bool, version: Version) -> Program:
    m, n, k, dtype, reads_l1, _ = product
    allocations, loop = [], []
    hops = [("A", m, "GM", "L1"), ("B", n, "GM", "L1"), ("A", m, "L1", "L0A"), ("B", n, "L1", "L0B")]
    for operand, rows, source, destination in hops[:2] if reads_l1 else hops:
        name = f"{operand}_{destination[:2].lower()}"
        allocations.append(Allocation(name, destination, stored_bytes(destination, (rows, k), dtype)))
        cost = rules.copy_cost(source, destination, charged_bytes(destination, (rows, k), dtype, version))
        reads = () if source == "GM" else (f"{operand}_l1",)
        loop.append(Task(f"{operand}:{source}->{destination}", cost, reads, (name,)))
    operands = (buffer.name for buffer in allocations[-2:])
    loop.append(Task("gemm", rules.gemm_cost(m, n, k, dtype), (*operands, "C_l0c"), ("C_l0c",)))
    allocations.append(Allocation("C_l0c", "L0C", stored_bytes("L0C", (m, n), _ACCUMULATOR)))
    if epilogue != "gm":
        allocations.append(Allocation("C_ub", "UB", stored_bytes("UB", (m // 2, n), _ACCUMULATOR)))
    title = f"GEMM of {format_shape((m, n, k))} {dtype} tiles"
    return Program(title, allocations, loop, num_stages, _epilogue_tasks(epilogue, m, n), product, persistent)


def _vector_program(tile: Sequence[int], dtype: DType, op: str, num_stages: int, strided: bool) -> Program:
    rows, columns = tile
    size_bytes = stored_bytes("UB", tile, dtype)
    row_bytes = dtype.bytes_for(columns) if strided and rows > 1 else None
    inputs, rate = OPERATIONS[op]
    loaded = tuple(f"{name}_ub" for name in inputs)
    load = rules.copy_cost("GM", "UB", size_bytes, row_bytes)
    compute = rules.vector_cost(tile, [rate], len(inputs) + 1, len(inputs) * size_bytes)
    loop = [
        *(Task(f"{name}:GM->UB", load, (), (f"{name}_ub",)) for name in inputs),
        Task(op, compute, loaded, ("C_ub",), operations=(MathCall(op, dtype.name),) if rate == "intrinsic" else ()),
        Task("C:UB->GM", rules.copy_cost("UB", "GM", size_bytes, row_bytes), ("C_ub",)),
    ]
    allocations = [Allocation(name, "UB", size_bytes) for name in (*loaded, "C_ub")]
    title = f"Element-wise {op} of {format_shape(tile)} {dtype} tiles"
    return Program(title, allocations, loop, num_stages)


def schedule_ascend_gemm(
    *,
    tile: str | Sequence[int],
    dtype: str | DType = "bfloat16",
    num_stages: int = 2,
    operands: str = "L1",
    epilogue: str = "gm",
    persistent: bool = False,
    device: str | Device = DEFAULT_DEVICE,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> AscendSchedule:
    """The compiler's schedule for `C = A @ B.T` with a tile of (block_M, block_N, block_K).

    `operands` is where `T.gemm` finds them: "L1", or "L0" if the kernel copies them on itself. `epilogue` takes the
    result straight to global memory ("gm"), through the UB ("ub"), or through a ReLU there ("relu"). A `persistent`
    kernel works through several output tiles in an outer loop.
    """
    m, n, k = parse_tile(tile, "MNK")
    reads_l1 = choose("storage for the operands", operands, OPERAND_STORAGES) == "L1"
    product = Product(m, n, k, modelled_dtype(dtype, rules.CUBE_RATES, "Cube"), reads_l1)
    stages, version = parse_size(num_stages, "num_stages", minimum=0), get_version(tilelang_version)
    (persistent,) = read_switches(persistent=persistent).values()
    program = _gemm_program(product, stages, choose("epilogue", epilogue, EPILOGUES), persistent, version)
    return schedule_program(program, modelled_npu(device), version)


def schedule_ascend_vector(
    *,
    tile: str | Sequence[int],
    dtype: str | DType = "float32",
    num_stages: int = 2,
    op: str = "add",
    strided: bool = False,
    device: str | Device = DEFAULT_DEVICE,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> AscendSchedule:
    """The compiler's schedule for a loop that loads tiles of (rows, columns), applies `op`, and stores.

    `strided` tiles are narrower than their matrix, so their rows lie apart in memory.
    """
    found = modelled_dtype(dtype, rules.VECTOR_DTYPES, "vector pipe")
    op = choose("op", op, OPERATIONS)
    if found.kind != "float" and op in ("div", "exp"):
        raise InputError(f"{op} is not modelled for {found}; choose float32, float16 or bfloat16")
    stages = parse_size(num_stages, "num_stages", minimum=0)
    (strided,) = read_switches(strided=strided).values()
    program = _vector_program(parse_tile(tile, ("rows", "columns")), found, op, stages, strided)
    return schedule_program(program, modelled_npu(device), get_version(tilelang_version))
