"""Carver's arguments, read and checked."""

from collections.abc import Iterable, Mapping

from tilemodel.api.arguments import read_switches
from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import counted, parse_bytes, parse_shape, parse_size
from tilemodel.hardware import DType, Gpu, get_dtype, get_gpu
from tilemodel.hardware.dtypes import get_operand_dtype
from tilemodel.models.carver import rules, textbook
from tilemodel.models.carver.problem import CarverGpu, Operator, Sides, drop_unit_axes

Shape = str | int | Iterable[int]

POLICIES = ("auto", "default", "textbook")
# The size arguments that each operator takes. Only `structure` has a default.
SIZE_ARGUMENTS = {
    "matmul": ("m", "n", "k"),
    "gemv": ("n", "k"),
    "elementwise": ("shape",),
    "reduction": ("shape", "structure"),
}


def read_question(
    problem: Operator, policy: str, device: str | Gpu, smem_cap: int | str | None, cores: int | None
) -> rules.Question:
    policy = choose("policy", policy, POLICIES)
    if policy == "textbook" and problem.op != "matmul":
        raise InputError(f"the policy textbook covers only matmul, not {problem.op}; choose auto or default")
    gpu = get_gpu(device)
    default_cap_bytes = textbook.SMEM_CAP_BYTES if policy == "textbook" else rules.SMEM_CAP_BYTES
    cap_bytes = default_cap_bytes if smem_cap is None else parse_bytes(smem_cap, "smem_cap")
    sms = parse_size(gpu.sms if cores is None else cores, "cores")
    return rules.Question(problem, CarverGpu(gpu.name, gpu.target, sms, cap_bytes, gpu.l2_bytes), policy)


def read_operator(
    op: str,
    sizes: Mapping[str, object],
    dtypes: tuple[str | DType, str | DType | None, str | DType | None],
    trans_a: bool,
    trans_b: bool,
) -> Operator:
    """`sizes` holds every size argument, None where not given; `dtypes` is (input, accumulator, output)."""
    op = choose("op", op, SIZE_ARGUMENTS)
    _require_own_sizes(op, sizes)
    dtype = get_operand_dtype(dtypes[0])
    if op in ("matmul", "gemv"):
        shape = tuple(parse_size(sizes[axis], axis) if axis in SIZE_ARGUMENTS[op] else 1 for axis in "mnk")
        accum_dtype = get_dtype(_usual_accumulator(dtype) if dtypes[1] is None else dtypes[1])
        out_dtype = get_dtype(_usual_output(dtype, accum_dtype) if dtypes[2] is None else dtypes[2])
        trans_a, trans_b = read_switches(trans_a=trans_a, trans_b=trans_b).values()
        return Operator(op, shape, "SSR", dtype, accum_dtype, out_dtype, trans_a and op == "matmul", trans_b)
    if dtypes[1] or dtypes[2]:
        raise InputError(f"{op} has one dtype, so it takes no accum_dtype or out_dtype; give only dtype")
    shape = parse_shape(sizes["shape"])
    if op == "reduction":
        return Operator(op, shape, _parse_structure(sizes["structure"], len(shape)), dtype, dtype, dtype)
    # The template computes A + 1, and that 1 is an int32, which widens a narrower integer.
    out_dtype = dtype if dtype.kind == "float" else get_dtype(_usual_accumulator(dtype))
    return Operator(op, shape, "S" * len(shape), dtype, out_dtype, out_dtype)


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


def read_sides(value: Shape, name: str, count: int) -> Sides:
    sides = parse_shape(value, name)
    if len(sides) != count:
        raise InputError(f"{name} must have {counted(count, 'side')} here, not {quoted(value)}")
    return sides


def read_loops(value: Shape, name: str, problem: Operator, kind: str) -> Sides:
    """Sides along the S or the R loops, given for all of them or, as hints are, without those of extent 1."""
    sides, extents = parse_shape(value, name), problem.extents(kind)
    if len(sides) == len(drop_unit_axes(extents, extents)):
        return sides
    return drop_unit_axes(read_sides(sides, name, len(extents)), extents)
