"""What carver is asked: an operator with its sizes and dtypes, and the few figures that it knows of a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass

from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import KIB, ceil_div, format_bytes, format_shape, parse_bytes, parse_shape, parse_size
from tilemodel.hardware import DType, Gpu, Target, get_dtype, get_gpu
from tilemodel.models.arguments import read_switches

POLICIES = ("auto", "default", "textbook")
# The size arguments that each operator takes. Only `structure` has a default.
SIZE_ARGUMENTS = {
    "matmul": ("m", "n", "k"),
    "gemv": ("n", "k"),
    "elementwise": ("shape",),
    "reduction": ("shape", "structure"),
}
STATIC_SMEM_CAP_BYTES = 48 * KIB  # carver reads the static limit per block, not the opt-in one (arch/cuda.py:153)
TEXTBOOK_SMEM_CAP_BYTES = 227 * KIB  # an H100's opt-in limit


@dataclass(frozen=True, slots=True)
class Problem:
    """An operator as a loop nest. `structure` has an S for each axis of the output and an R for each summed axis."""

    op: str
    shape: tuple[int, ...]
    structure: str
    dtype: DType
    accum_dtype: DType
    out_dtype: DType
    trans_a: bool = False
    trans_b: bool = True

    @property
    def is_product(self) -> bool:
        """Whether this is C = A x B, whose shape is (M, N, K)."""
        return self.op in ("matmul", "gemv")

    @property
    def input_bytes(self) -> int:
        """Of one element. Carver counts a whole byte for a sub-byte type."""
        return ceil_div(self.dtype.bits, 8)

    @property
    def output_bytes(self) -> int:
        return ceil_div(self.out_dtype.bits, 8)

    def extents(self, kind: str) -> tuple[int, ...]:
        """The extents of the "S" axes, or of the "R" axes."""
        return tuple(extent for extent, letter in zip(self.shape, self.structure, strict=True) if letter == kind)

    def __str__(self) -> str:
        name = f"{self.op} {self.structure}" if self.op == "reduction" else self.op
        return f"{name} {format_shape(self.shape)} {self.dtype}{f' into {self.accum_dtype}' * self.is_product}"


@dataclass(frozen=True, slots=True)
class Machine:
    """A GPU as carver sees it."""

    name: str
    target: Target
    sms: int
    smem_cap_bytes: int
    l2_bytes: int | None

    def __str__(self) -> str:
        return f"{self.name} ({self.target.name}, {self.sms} SMs, cap {format_bytes(self.smem_cap_bytes)})"


def parse_machine(device: str | Gpu, policy: str, smem_cap: int | str | None, cores: int | None) -> Machine:
    gpu = get_gpu(device)
    default_cap_bytes = TEXTBOOK_SMEM_CAP_BYTES if policy == "textbook" else STATIC_SMEM_CAP_BYTES
    cap_bytes = default_cap_bytes if smem_cap is None else parse_bytes(smem_cap, "smem_cap")
    sms = parse_size(gpu.sms if cores is None else cores, "cores")
    return Machine(gpu.name, gpu.target, sms, cap_bytes, gpu.l2_bytes)


def parse_problem(
    op: str,
    sizes: Mapping[str, object],
    dtypes: tuple[str | DType, str | DType | None, str | DType | None],
    trans_a: bool,
    trans_b: bool,
) -> Problem:
    """`sizes` holds every size argument, None where not given; `dtypes` is (input, accumulator, output)."""
    op = choose("op", op, SIZE_ARGUMENTS)
    _require_own_sizes(op, sizes)
    dtype = get_dtype(dtypes[0])
    if op in ("matmul", "gemv"):
        shape = tuple(parse_size(sizes[axis], axis) if axis in SIZE_ARGUMENTS[op] else 1 for axis in "mnk")
        accum_dtype = get_dtype(_usual_accumulator(dtype) if dtypes[1] is None else dtypes[1])
        out_dtype = get_dtype(_usual_output(dtype, accum_dtype) if dtypes[2] is None else dtypes[2])
        trans_a, trans_b = read_switches(trans_a=trans_a, trans_b=trans_b).values()
        return Problem(op, shape, "SSR", dtype, accum_dtype, out_dtype, trans_a and op == "matmul", trans_b)
    if dtypes[1] or dtypes[2]:
        raise InputError(f"{op} has one dtype, so it takes no accum_dtype or out_dtype; give only dtype")
    shape = parse_shape(sizes["shape"])
    if op == "reduction":
        return Problem(op, shape, _parse_structure(sizes["structure"], len(shape)), dtype, dtype, dtype)
    # The template computes A + 1, and that 1 is an int32, which widens a narrower integer.
    out_dtype = dtype if dtype.kind == "float" else get_dtype(_usual_accumulator(dtype))
    return Problem(op, shape, "S" * len(shape), dtype, out_dtype, out_dtype)


def _require_own_sizes(op: str, sizes: Mapping[str, object]) -> None:
    takes = SIZE_ARGUMENTS[op]
    for name, value in sizes.items():
        if value is not None and name not in takes:
            raise InputError(f"{op} takes {', '.join(takes)}, not {name}={quoted(value)}")
        if value is None and name in takes and name != "structure":
            raise InputError(f"{op} needs {name}; it takes {', '.join(takes)}")


def _parse_structure(value: object, axes: int) -> str:
    last_axis_summed = "S" * (axes - 1) + "R"
    structure = last_axis_summed if value is None else str(value).upper()
    if len(structure) != axes or set(structure) - set("SR") or "R" not in structure:
        raise InputError(
            f"structure needs an S or an R for each side of the shape, and at least one R, "
            f"such as {last_axis_summed}, not {quoted(value)}"
        )
    return structure


def _usual_accumulator(dtype: DType) -> str:
    family = "float" if dtype.kind == "float" else "int"
    return f"{family}{max(32, dtype.bits)}"


def _usual_output(dtype: DType, accum_dtype: DType) -> str | DType:
    if dtype.kind != "float":
        return accum_dtype
    return dtype if dtype.bits >= 16 else "float16"
