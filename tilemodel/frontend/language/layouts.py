"""Layouts, and the annotations that are kept on a kernel instead of running as statements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tilemodel.frontend.failures import Unknown, invoke
from tilemodel.frontend.language.configs import pass_configs
from tilemodel.frontend.language.memory import sizes, tile
from tilemodel.frontend.language.options import operand, whole
from tilemodel.frontend.language.tiles import region
from tilemodel.frontend.python.attributes import index
from tilemodel.frontend.python.values import Opaque, items, known, no_effect
from tilemodel.frontend.tracer import current, use_option
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import REDUCER, Buffer
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Var
from tilemodel.ir.index_map import count, element_count, flat_places
from tilemodel.ir.layout import Layout, fragment, from_indices, replicated, row_major
from tilemodel.ir.operations import counter
from tilemodel.ir.shared_layouts import CHUNK_BITS, for_mma, for_volta, has_whole_pattern, linear, sides, swizzled

_ANNOTATIONS = "annotate_l2_hit_ratio annotate_restrict_buffers annotate_min_blocks_per_sm annotate_safe_value"


def _variables(shape: Any) -> tuple[Var, ...]:
    return tuple(counter(f"i{axis}", "layout", extent) for axis, extent in enumerate(sizes(shape)))


def _layout(shape: Any, forward_fn: Any) -> Layout:
    variables = _variables(shape)
    indices, elements = sizes(invoke(forward_fn, variables)), element_count(sizes(shape))
    if indices == variables:
        return row_major(elements)
    layout = from_indices(indices, flat_places(variables, sizes(shape)))
    if not layout.size or not indices:
        raise Unknown("a layout with no index, or whose size is known only at run time, is not modelled")
    if layout.size > elements:
        return layout
    origin = dict.fromkeys(variables, 0)
    first, second = ([substitute(i, origin | {variables[-1]: j}) for i in indices] for j in (0, 1))
    return replace(layout, size=elements, is_written=True, keeps_neighbours=second == [*first[:-1], first[-1] + 1])


def _fragment(
    shape: Any, forward_fn: Any = None, forward_thread_fn: Any = None, replicate: Any = 1, forward_index_fn: Any = None
) -> Layout:
    variables = _variables(shape)
    with_replica = (*variables, counter("replica", "layout", replicate)) if whole(replicate) > 1 else variables
    if forward_fn is not None:
        thread, register = invoke(lambda thread, register: (thread, register), items(invoke(forward_fn, with_replica)))
    else:
        thread = invoke(forward_thread_fn, with_replica)
        register = invoke(forward_index_fn, variables) if forward_index_fn else ()
    places = flat_places(variables, sizes(shape))
    owners = from_indices((index(thread),), places)
    registers = from_indices(sizes(register), places)
    is_plain = not owners.swizzle and registers.offset is not None
    if owners.offset is None or not is_plain or owners.size != count(owners.offset) * whole(replicate):
        return Layout(0, None, shape=sizes(shape))
    layout = fragment(sizes(shape), owners.offset, owners.size)
    return replace(
        registers if sizes(register) else layout, thread=layout.thread, threads=layout.threads, shape=sizes(shape)
    )


def _of_buffer(make: Callable[..., Layout], buffer: Any, *args: Any, **keywords: Any) -> Layout:
    options = {name: operand(value) for name, value in keywords.items()}
    buffer = region(buffer).buffer
    layout: Layout = invoke(make, (buffer, *map(operand, args)), options)
    if make is not _for_ldmatrix and layout.offset is not None and not has_whole_pattern(buffer, layout):
        rows = sides(buffer)[0]
        raise Rejected(f"a swizzle repeats every 8 rows, and {buffer.name} has {rows}", "Give it a multiple of 8 rows.")
    is_ragged = layout.offset is None or (make is _for_descriptor and sides(buffer)[1] * buffer.bits % CHUNK_BITS)
    if getattr(make, "func", make) in (for_mma, _for_descriptor, swizzled) and (is_ragged or len(buffer.shape) < 2):
        raise Rejected(f"{buffer.name} has no rows that this swizzle divides", "Pad its rows, or leave it unswizzled.")
    return replace(layout)  # a new object, by which a second annotation is told from the first


def _for_descriptor(tile: Buffer, continuity: int | None = None, k_major: bool = True) -> Layout:
    return for_mma(tile, k_major, allow_pad=False)


def _for_tcgen05(buffer: Any, *args: Any, **keywords: Any) -> Layout:
    if region(buffer).buffer.bits == 64:
        raise Rejected("tcgen05 has no swizzle for 64-bit elements", "Use make_swizzled_layout.")
    return _of_buffer(_for_descriptor, buffer, *args, **keywords)


def _replicated(tile: Buffer, threads: Any) -> Layout:
    return replace(replicated(tile.shape, whole(threads)), shape=tile.shape)


def _for_ldmatrix(tile: Buffer, is_smooth: bool = False) -> Layout:
    row_bits = sides(tile)[1] * tile.bits
    return linear(tile) if is_smooth or row_bits % 512 else swizzled(tile, min(row_bits // 8, 128))


_MAKERS: dict[str, Callable[..., Layout]] = {
    "make_swizzled_layout": for_mma,
    "make_volta_swizzled_layout": for_volta,
    "make_wgmma_swizzled_layout": _for_descriptor,
    "make_mma_swizzle_layout": _for_ldmatrix,
    "make_full_bank_swizzled_layout": partial(swizzled, span_bytes=128),
    "make_half_bank_swizzled_layout": partial(swizzled, span_bytes=64),
    "make_quarter_bank_swizzled_layout": partial(swizzled, span_bytes=32),
    "make_linear_layout": linear,
    "make_fully_replicated_layout_fragment": _replicated,
}


def _whole_buffer(value: Any) -> Buffer:
    found = tile(value)
    return found if isinstance(found, Buffer) else found.buffer


def _annotate_layout(layout_map: Any) -> None:
    layouts: dict[Buffer, Layout] = current().kernel().layouts  # type: ignore[assignment]
    earlier = {buffer.storage: layout for buffer, layout in layouts.items()}
    for key in items(layout_map):
        buffer, layout = _whole_buffer(key), layout_map[key]
        if earlier.get(buffer.storage, known(layout)) is not layout:
            raise Rejected(f"{buffer.storage.name} is given a layout twice", "Annotate it, or a view of it, once.")
        if buffer.scope == REDUCER:
            raise Rejected(f"the reducer {buffer.name} takes only a PartialFragment", "Leave its layout out.")
        layouts[buffer] = layout = layout if isinstance(known(layout), Layout) else _layout(buffer.shape, layout)
        if buffer.is_shared and layout.offset is not None and count(layout.offset) != element_count(buffer.shape):
            raise Rejected(f"the layout of {buffer.name} does not give each of its elements one place")


def annotate(name: str, /, *args: Any, **keywords: Any) -> None:
    """Keep the arguments of an annotation under its name: one as it is, several as a tuple."""
    if name == "annotate_restrict_buffers" and any(type(known(value)) is not Buffer for value in args):
        raise Rejected(f"T.{name} takes whole tensors")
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
    use_option("enable")
    if not any(isinstance(value, Opaque) for value in (panel_size, order, enable)) and enable:
        annotate("use_swizzle", panel_size, order)


def _annotate_pass_configs(configs: Any) -> None:
    current().pass_configs = pass_configs(configs)


def _function_attributes(attrs: Any) -> None:
    if current().launch:
        raise Rejected("T.func_attr belongs at the top of the function", "Move it before the launch.")


NAMES: dict[str, Any] = {
    "Layout": _layout,
    "Fragment": _fragment,
    **{kind: partial(_of_buffer, make) for kind, make in _MAKERS.items()},
    "make_tcgen05mma_swizzled_layout": _for_tcgen05,
    "annotate_layout": _annotate_layout,
    **{name: partial(annotate, name) for name in _ANNOTATIONS.split()},
    "use_swizzle": _use_swizzle,
    "annotate_pass_configs": _annotate_pass_configs,
    **dict.fromkeys(("annotate_compile_flags", "annotate_host_mapped_buffers", "import_source"), no_effect),
    "func_attr": _function_attributes,
    "WSID": "tl.ws_op_id",
}
