"""Arguments that several models take, read as users type them."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import parse_size
from tilemodel.hardware import Device, get_cuda_target, get_gpu
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, Target

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

DEFAULT_TARGET = "sm_90a"
_TILELANG_SCOPES = {"shared.dyn": "shared", "smem": "shared", "local.fragment": "fragment", "shared.tmem": "tmem"}


def refuse_both(target: object, device: object) -> None:
    if target is not None and device is not None:
        raise InputError(f"give a target or a device, not both {quoted(str(target))} and a device")


def read_target(target: str | Target | Device | None, device: str | Device | None) -> Target:
    refuse_both(target, device)
    if device is not None:
        return get_gpu(device).target
    return get_cuda_target(DEFAULT_TARGET if target is None else target)


def read_threads(threads: object) -> int:
    count = parse_size(threads, "threads")
    if count > MAX_THREADS_PER_BLOCK:
        raise InputError(f"threads is {count:,}, but a block has at most {MAX_THREADS_PER_BLOCK:,}; try 128 or 256")
    return count


def read_scope(scope: object, owner: str, possible: tuple[str, ...]) -> str:
    """The one of `possible` that `scope` names, in our spelling or in TileLang's."""
    name = _TILELANG_SCOPES.get(scope, scope) if isinstance(scope, str) else scope
    return choose(f"scope for {owner}", name, possible)


def read_switches(**switches: object) -> dict[str, Any]:
    for name, value in switches.items():
        if value not in (True, False):
            raise InputError(f"{name} is {quoted(value)}; choose True or False")
    return {name: bool(value) for name, value in switches.items()}


def also_spelled(
    spellings: Mapping[str, str],
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Let a function take the names that a printed fix uses, loose or in `pass_configs`. They win over its own."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def respelled(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            configs = keywords.pop("pass_configs", None) or {}
            if not isinstance(configs, Mapping):
                raise InputError(f"pass_configs is {quoted(configs)}; give a dict, as TileLang takes")
            for theirs, ours in spellings.items():
                if theirs in keywords or theirs in configs:
                    keywords[ours] = keywords.pop(theirs, configs.get(theirs))
            return function(*args, **keywords)

        return respelled

    return decorate
