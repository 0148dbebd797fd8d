"""Device descriptions, format 1: the catalogue and users' own files share this one reader."""

import json
from collections.abc import Mapping

from tilemodel.core.errors import InputError, choose, fold, quoted, unknown_name
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.sizes import KIB, MAX_SIZE, MIB, parse_size
from tilemodel.core.values import unique_keys
from tilemodel.hardware.devices import FORMAT, STATUSES, Device, Figure, Gpu, Npu
from tilemodel.hardware.targets import ASCEND, CUDA_TARGETS, LIMITS_SOURCE, Target, find_cuda_target, native_target

_MAX_FILE_BYTES = MIB

# Figures that a GPU inherits from its compute capability unless it states them: Target's field, and the unit.
_INHERITED = {
    "smem_per_sm_kib": ("smem_per_sm_bytes", KIB),
    "smem_per_block_kib": ("smem_per_block_bytes", KIB),
    "registers_per_sm": ("registers_per_sm", 1),
    "max_threads_per_sm": ("max_threads_per_sm", 1),
    "max_blocks_per_sm": ("max_blocks_per_sm", 1),
}
_FIGURES = {
    "cuda": ("compute_capability", "sms", "l2_mib", "memory_gb_per_s", "fp16_tflops", *_INHERITED),
    "ascend": ("pipe_model", "ub_kib", "ub_simt_kib", "l1_kib", "l0a_kib", "l0b_kib", "l0c_kib"),
}
_TEXT_FIGURES = ("compute_capability", "pipe_model")
_PIPE_MODELS = ("Ascend 950",)


def describe_device(name: str, *, kind: str = "cuda", **figures: object) -> Device:
    """A device of your own. Each figure is a value, or a mapping with "value", "source" and "status"."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a device needs a name, such as 'My GPU', not {quoted(name)}")
    kind = choose("kind of device", kind, _FIGURES)
    stated: dict[str, Figure] = {}
    for key, entry in figures.items():
        figure = _figure(choose("figure", key, _FIGURES[kind]), entry)
        if stated.setdefault(figure.name, figure) is not figure:
            raise InputError(f"{name} gives the figure {figure.name} twice")
    return (_gpu if kind == "cuda" else _npu)(name.strip(), stated)


def from_description(description: object) -> Device:
    """The device that a parsed description gives."""
    if not isinstance(description, Mapping):
        raise InputError('a device description is one JSON object, with "format", "name" and "figures"')
    fields = {fold(str(key)): value for key, value in description.items()}
    if fields.get("format") not in (FORMAT, str(FORMAT)):
        found = quoted(fields["format"]) if "format" in fields else "none"
        raise InputError(f'a device description needs "format": {FORMAT}, and this one has {found}')
    figures = fields.get("figures")
    if not isinstance(figures, Mapping) or figures.keys() & {"name", "kind"}:
        raise InputError('a device description needs "figures", such as {"compute_capability": "9.0", "sms": 132}')
    return describe_device(fields.get("name", ""), kind=fields.get("kind", "cuda"), **figures)


def load_device(path: PathLike) -> Device:
    text = read_text(path, _MAX_FILE_BYTES)
    try:
        return from_description(json.loads(text, object_pairs_hook=unique_keys))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _figure(name: str, entry: object) -> Figure:
    given = entry if isinstance(entry, Mapping) else {"value": entry}
    fields = {choose(f"field of {name}", key, ("value", "source", "status")): item for key, item in given.items()}
    status = choose(f"status of {name}", fields.get("status", "user"), STATUSES)
    value = fields.get("value")
    if value is not None:
        value = str(value).strip() if name in _TEXT_FIGURES else _positive_number(name, value)
    return Figure(name, value, status, str(fields.get("source", "your description")))


def _positive_number(name: str, value: object) -> float:
    if not name.endswith(("_kib", "_mib", "_per_s", "_tflops")):
        return parse_size(value, name)
    try:
        number = float(str(value))
    except ValueError:
        number = 0
    if not 1 / KIB <= number <= MAX_SIZE:
        raise InputError(f"{name} must be a positive number up to 2^31, such as 50 or 126.5, not {quoted(value)}")
    return int(number) if number.is_integer() else number


def _number(figures: Mapping[str, Figure], name: str) -> float | None:
    value = figures[name].value if name in figures else None
    return None if isinstance(value, str) else value


def _in_order(figures: Mapping[str, Figure], kind: str) -> tuple[Figure, ...]:
    return tuple(figures[name] for name in _FIGURES[kind] if name in figures)


def _architecture(name: str, stated: Mapping[str, Figure]) -> Target:
    for needed in ("compute_capability", "sms"):
        if needed not in stated or stated[needed].value is None:
            raise InputError(f"{name} needs the figure {needed}")
    capability = stated["compute_capability"].value
    if target := find_cuda_target(str(capability)):
        return target
    raise unknown_name("compute capability", capability, (str(each.sm / 10) for each in CUDA_TARGETS.values()))


def _gpu(name: str, stated: Mapping[str, Figure]) -> Gpu:
    architecture = _architecture(name, stated)
    figures, limits = dict(stated), {}
    for figure, (field, unit) in _INHERITED.items():
        if value := _number(stated, figure):
            limits[field] = round(value * unit)
        else:
            figures[figure] = Figure(figure, getattr(architecture, field) // unit, "confirmed", LIMITS_SOURCE)
    target = native_target(architecture, **limits)
    if target.smem_per_block_bytes + target.reserved_smem_per_block_bytes > target.smem_per_sm_bytes:
        raise InputError(f"{name}: smem_per_block_kib, with what CUDA reserves, is more than smem_per_sm_kib")
    l2_mib = _number(stated, "l2_mib")
    return Gpu(
        name,
        target,
        _in_order(figures, "cuda"),
        note="",
        sms=parse_size(stated["sms"].value, "sms"),
        l2_bytes=round(l2_mib * MIB) if l2_mib else None,
        memory_gb_per_s=_number(stated, "memory_gb_per_s"),
        fp16_tflops=_number(stated, "fp16_tflops"),
    )


def _npu(name: str, stated: Mapping[str, Figure]) -> Npu:
    pipe_model = stated["pipe_model"].value if "pipe_model" in stated else None
    if pipe_model:
        choose("pipe model", pipe_model, _PIPE_MODELS)
        if missing := [figure for figure in _FIGURES["ascend"][1:] if not _number(stated, figure)]:
            raise InputError(f"{name} has a pipe model, so it also needs {', '.join(missing)}")
    npu = Npu(name, ASCEND, _in_order(stated, "ascend"), note="", has_pipe_model=bool(pipe_model))
    if not npu.capacity_bytes:
        raise InputError(f"{name} needs the capacity of at least one storage, such as ub_kib")
    return npu
