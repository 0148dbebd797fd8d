"""Layouts, and the annotations that are kept on a kernel instead of running as statements."""

from __future__ import annotations

from functools import partial
from typing import Any

from tilemodel.frontend.failures import Unknown
from tilemodel.frontend.language.memory import sizes, tile
from tilemodel.frontend.language.options import operand, whole
from tilemodel.frontend.language.tiles import region
from tilemodel.frontend.python.attributes import index
from tilemodel.frontend.python.values import Opaque, items, known
from tilemodel.frontend.run import RUN
from tilemodel.frontend.tracer import current
from tilemodel.ir.buffers import Buffer, Layout
from tilemodel.ir.expressions import Var
from tilemodel.ir.operations import counter

# Each takes a buffer, and then these arguments.
_MAKERS = {
    "make_swizzled_layout": ("k_major", "allow_pad"),
    "make_volta_swizzled_layout": ("is_a", "k_inner"),
    "make_wgmma_swizzled_layout": ("continuity", "k_major"),
    "make_tcgen05mma_swizzled_layout": ("continuity", "k_major"),
    "make_mma_swizzle_layout": ("is_smooth",),
    "make_full_bank_swizzled_layout": (),
    "make_half_bank_swizzled_layout": (),
    "make_quarter_bank_swizzled_layout": (),
    "make_linear_layout": (),
    "make_fully_replicated_layout_fragment": ("threads",),
}
_ANNOTATIONS = "annotate_l2_hit_ratio annotate_restrict_buffers annotate_min_blocks_per_sm annotate_safe_value"


def _variables(shape: Any) -> tuple[Var, ...]:
    return tuple(counter(f"i{axis}", "layout", extent) for axis, extent in enumerate(sizes(shape)))


def _layout(shape: Any, forward_fn: Any) -> Layout:
    variables = _variables(shape)
    return Layout("Layout", sizes(shape), variables, sizes(forward_fn(*variables)), line=RUN.get().line)


def _fragment(
    shape: Any, forward_fn: Any = None, forward_thread_fn: Any = None, replicate: Any = 1, forward_index_fn: Any = None
) -> Layout:
    variables = _variables(shape)
    replica = counter("replica", "layout", replicate) if whole(replicate) > 1 else None
    with_replica = (*variables, replica) if replica else variables
    if forward_fn is not None:
        thread, place = items(forward_fn(*with_replica))
    else:
        thread, place = forward_thread_fn(*with_replica), forward_index_fn(*variables) if forward_index_fn else ()
    return Layout("Fragment", sizes(shape), variables, sizes(place), index(thread), replica, line=RUN.get().line)


def _made(kind: str, buffer: Any, *args: Any, **keywords: Any) -> Layout:
    given = dict(zip(_MAKERS[kind], args, strict=False)) | keywords
    options = {name: operand(value) for name, value in given.items()}
    return Layout(kind, region(buffer).buffer.shape, options=options, line=RUN.get().line)


def _whole_buffer(value: Any) -> Buffer:
    found = tile(value)
    return found if isinstance(found, Buffer) else found.buffer


def _annotate_layout(layout_map: Any) -> None:
    layouts: dict[Buffer, Layout] = current().kernel().layouts  # type: ignore[assignment]
    for key in items(layout_map):
        buffer, layout = _whole_buffer(key), layout_map[key]
        layouts[buffer] = layout if isinstance(known(layout), Layout) else _layout(buffer.shape, layout)


def annotate(name: str, /, *args: Any, **keywords: Any) -> None:
    """Keep the arguments of an annotation under its name: one as it is, several as a tuple."""
    values = [
        {_whole_buffer(key): operand(value[key]) for key in items(value)} if isinstance(value, dict) else operand(value)
        for value in (*args, *keywords.values())
    ]
    annotations: dict[str, Any] = current().kernel().annotations  # type: ignore[assignment]
    if len(values) == 1 and isinstance(values[0], dict) and isinstance(annotations.get(name), dict):
        annotations[name].update(values[0])
    else:
        annotations[name] = values[0] if len(values) == 1 else tuple(values)


def _use_swizzle(panel_size: Any, order: Any = "row", enable: Any = True) -> None:
    # It reorders blocks, and changes nothing inside one, so it need not be known.
    if not any(isinstance(value, Opaque) for value in (panel_size, order, enable)) and enable:
        annotate("use_swizzle", panel_size, order)


def pass_configs(given: Any) -> dict[str, Any]:
    if known(given) is not None and not isinstance(given, dict):
        raise Unknown("pass_configs is not a dict")
    # Flags for nvcc are often computed from the machine, and do not affect lowering.
    return {str(known(key)): known(value) for key, value in (given or {}).items() if key != "tl.device_compile_flags"}


def _annotate_pass_configs(configs: Any) -> None:
    current().pass_configs = pass_configs(configs)


def _no_effect(*args: Any, **keywords: Any) -> None:
    """Something that only the CUDA compiler or the host code sees."""


NAMES: dict[str, Any] = {
    "Layout": _layout,
    "Fragment": _fragment,
    **{kind: partial(_made, kind) for kind in _MAKERS},
    "annotate_layout": _annotate_layout,
    **{name: partial(annotate, name) for name in _ANNOTATIONS.split()},
    "use_swizzle": _use_swizzle,
    "annotate_pass_configs": _annotate_pass_configs,
    **dict.fromkeys(
        ("annotate_compile_flags", "annotate_host_mapped_buffers", "import_source", "func_attr"), _no_effect
    ),
    "WSID": "tl.ws_op_id",
}
