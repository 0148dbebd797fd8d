"""`pruned`: shorten the list of TileLang's autotuner when a kernel is called, and never get in its way."""

import ast
import inspect
import logging
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tilemodel.api.explanation import KernelFile
from tilemodel.api.live_source import function_source, python_function
from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import MIB, parse_size
from tilemodel.core.values import plain_value
from tilemodel.hardware import Device, describe_device, get_device
from tilemodel.hardware.versions import get_version
from tilemodel.tuning.pruning import prune
from tilemodel.tuning.verdicts import DROP, KEEP, Pruning

Tuner = TypeVar("Tuner")
Config = dict[str, Any]
_log = logging.getLogger("tilemodel")


def pruned(
    *,
    top: int | None = None,
    device: str | Device | None = None,
    keep_spills: bool = False,
    tilelang_version: str | None = None,
) -> Callable[[Tuner], Tuner]:
    """Put `@tm.pruned()` above `@tilelang.autotune(...)`, and each tuning run skips what cannot work.

    It uses the call's own arguments, the current GPU and the installed TileLang, unless those are named. With `top`,
    only that many of the fastest are tuned, beside those that the model cannot judge or time.
    """
    count = None if top is None else parse_size(top, "top")
    named_device = device and get_device(device)
    named_version = tilelang_version and get_version(tilelang_version).name

    def decorate(tuner: Any) -> Any:
        if not hasattr(tuner, "jit_impl"):
            raise InputError(f"@pruned() goes above @tilelang.autotune(...), and {quoted(tuner)} is no autotuner")
        function, every = python_function(tuner), tuner.configs

        def configs_for(*args: Any, **kwargs: Any) -> list[Config]:
            """The autotuner calls this once for each new set of arguments."""
            configs = list(every(*args, **kwargs) if callable(every) else every)
            try:
                given = inspect.signature(function).bind_partial(*args, **kwargs).arguments
                if not configs or given.keys() & configs[0].keys():  # the autotuner then tunes nothing
                    return configs
                text, name = function_source(tuner)
                pruning = prune(
                    KernelFile(text=text),
                    configs,
                    function=name,
                    settings=_settings(given, text, name),
                    device=named_device or _current_gpu(),
                    keep_spills=keep_spills,
                    top=count and len(configs),
                    tilelang_version=named_version or sys.modules["tilelang"].__version__,
                )
                return _chosen(pruning, configs, count, inspect.signature(function).parameters)
            except Exception as error:  # whatever goes wrong here, the tuning run goes on
                _log.warning("tilemodel: all configurations of %s are kept: %s", function.__name__, error)
                return configs

        configs_for.__wrapped__ = every  # type: ignore[attr-defined]  # so that `prune` finds the whole list
        tuner.configs = configs_for
        return tuner

    return decorate


def _current_gpu() -> Device:
    torch = sys.modules["torch"]
    if torch.version.hip or not torch.cuda.is_available():
        raise InputError('there is no NVIDIA GPU here; name one, as in pruned(device="H100")')
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    l2_mib = getattr(card, "L2_cache_size", 0) / MIB or None
    figures = {"compute_capability": f"{card.major}.{card.minor}", "sms": card.multi_processor_count, "l2_mib": l2_mib}
    try:
        listed = get_device(card.name)
    except InputError:
        return describe_device(card.name, kind="cuda", **figures)
    rates = {name: getattr(listed, name) for name in ("memory_gb_per_s", "fp16_tflops")}
    return describe_device(listed.name, kind="cuda", **figures, **rates)


def _settings(given: Mapping[str, Any], text: str, function: str) -> dict[str, Any]:
    """The call's arguments. A tensor comes as ("tensor", dtype, shape, strides), and gives its `T.const` sizes."""
    tensors = {name: value for name, value in given.items() if type(value) is tuple and value[:1] == ("tensor",)}
    settings = {name: value for name, value in given.items() if name not in tensors}
    nodes = [node for top in ast.parse(text).body if getattr(top, "name", "") == function for node in ast.walk(top)]
    calls = [node for node in nodes if isinstance(node, ast.Assign) and ".const(" in ast.unparse(node.value)]
    constants = {name.id for call in calls for name in ast.walk(call.targets[0]) if isinstance(name, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in tensors:
            declared = getattr(node.annotation, "args", None) or getattr(
                getattr(node.annotation, "slice", None), "elts", []
            )
            for sides, sizes in zip(declared, tensors[name][2:], strict=False):
                pairs = zip(map(ast.unparse, getattr(sides, "elts", [sides])), sizes, strict=False)
                settings |= {side: size for side, size in pairs if side in constants}
    return {name: plain_value(value) for name, value in settings.items()}


def _chosen(
    pruning: Pruning, configs: Sequence[Config], top: int | None, parameters: Mapping[str, Any]
) -> list[Config]:
    """The configurations to tune, under the kernel's own names, since the autotuner rejects any other key."""
    slower = {one.index for one in pruning.top[top:]} if top else set()
    kept = [index for index, one in enumerate(pruning.configs) if one.verdict != DROP and index not in slower]
    causes = Counter(one.code for one in pruning.configs if one.verdict == DROP) + Counter({"slower": len(slower)})
    unjudged = [one for one in pruning.configs if one.verdict not in (KEEP, DROP)]
    summary = f"tilemodel: {pruning.function} on {pruning.device and pruning.device.name}: "
    if kept:
        dropped = "".join(f"; {count} {cause}" for cause, count in causes.items())
        unknown = f"; {len(unjudged)} kept unjudged ({unjudged[0].reason})" if unjudged else ""
        _log.warning("%stuning %d of %d configurations%s%s", summary, len(kept), len(configs), dropped, unknown)
    else:
        _log.warning(
            "%sno configuration should work, so all are tried. The first is %s", summary, pruning.configs[0].reason
        )
    chosen: dict[str, Config] = {}
    for index in kept or range(len(configs)):
        merged = pruning.configs[index].config | configs[index]
        config = {key: value for key, value in merged.items() if key in parameters or key == "pass_configs"}
        chosen.setdefault(repr(config), config)
    return list(chosen.values())
