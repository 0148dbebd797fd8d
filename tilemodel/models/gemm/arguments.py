"""Turn what a user types into a GemmRequest."""

from typing import Any

from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import parse_size
from tilemodel.hardware import Device, get_cuda_target
from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, Target
from tilemodel.models.gemm.request import POLICIES, SCOPES, usual_accumulator

DEFAULT_TARGET = "sm_90a"
_TILELANG_SCOPES = {"shared.dyn": "shared", "smem": "shared", "local.fragment": "fragment", "shared.tmem": "tmem"}


def read_dtypes(a: str | DType, b: str | DType | None, accum: str | DType | None) -> tuple[DType, DType, DType]:
    a_dtype = get_dtype(a)
    b_dtype = a_dtype if b is None else get_dtype(b)
    return a_dtype, b_dtype, usual_accumulator(a_dtype) if accum is None else get_dtype(accum)


def read_target(target: str | Target | None, device: str | Device | None) -> Target:
    if target is not None and device is not None:
        raise InputError(f"give a target or a device, not both {quoted(str(target))} and a device")
    return get_cuda_target(target if target is not None else device if device is not None else DEFAULT_TARGET)


def read_threads(threads: object) -> int:
    count = parse_size(threads, "threads")
    if count > MAX_THREADS_PER_BLOCK:
        raise InputError(f"threads is {count:,}, but a block has at most {MAX_THREADS_PER_BLOCK:,}; try 128 or 256")
    return count


def read_scope(scope: object, operand: str) -> str:
    possible = SCOPES[:2] if operand == "B" else SCOPES  # no instruction reads B from tensor memory
    name = _TILELANG_SCOPES.get(scope, scope) if isinstance(scope, str) else scope
    return choose(f"scope for {operand}", name, possible)


def read_policy(policy: object) -> str:
    """The policy given as "FullRow", "T.GemmWarpPolicy.FullRow", or the number that TileLang saves for it."""
    for number, name in enumerate(POLICIES):
        if policy in (number, str(number)):
            return name
    return choose("policy", policy.rpartition("GemmWarpPolicy.")[2] if isinstance(policy, str) else policy, POLICIES)


def read_explicit(explicit: object, use_2cta: bool, block_scaled: bool) -> str | None:
    if explicit is None:
        return None
    instruction = choose("explicit instruction", explicit, ("wgmma", "tcgen05"))
    if instruction == "wgmma" and (use_2cta or block_scaled):
        option = "use_2cta" if use_2cta else "block scaling"
        raise InputError(f"T.wgmma_gemm has no {option}; choose explicit 'tcgen05', or none")
    return instruction


def read_switches(**switches: object) -> dict[str, Any]:
    for name, value in switches.items():
        if value not in (True, False):
            raise InputError(f"{name} is {quoted(value)}; choose True or False")
    return {name: bool(value) for name, value in switches.items()}
