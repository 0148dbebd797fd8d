"""The figures of "Does it fit?"."""

from collections.abc import Iterator, Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tilemodel import estimate_occupancy
from tilemodel.core.markup import Markup
from tilemodel.core.sizes import KIB
from tilemodel.explorers.kit import palette, svg
from tilemodel.hardware import get_gpu
from tilemodel.notebook.plots import INK, figure

_LOAD_TICKS, _TIMELINE_TICKS = 2, 12
_MAP_LEFT, _MAP_TOP, _KIB_HEIGHT = 70, 22, 22


def _turns(stages: int) -> Iterator[tuple[int, int, int]]:
    """Each tile, with the ticks at which its load and its multiplication start. A multiplication takes one."""
    starts: list[int] = []
    for tile in range(_TIMELINE_TICKS):
        load = starts[tile - stages] + 1 if tile >= stages else tile
        starts.append(max(load + _LOAD_TICKS, starts[-1] + 1 if starts else 0))
        if starts[-1] < _TIMELINE_TICKS:
            yield tile, load, starts[-1]


def ring_of_versions(stage_counts: Sequence[int]) -> Figure:
    """What each version of a buffer is doing over time, for each number of stages."""
    drawn, panels = figure(2.9, len(stage_counts), sharex=True, height_ratios=stage_counts)
    for axes, stages in zip(panels, stage_counts, strict=True):
        turns = list(_turns(stages))
        for tile, load, multiply in turns:
            axes.barh(tile % stages, _LOAD_TICKS - 0.06, 0.8, left=load, color=palette.ORANGE)
            axes.barh(tile % stages, 0.94, 0.8, left=multiply, color=palette.BLUE)
            axes.text(multiply + 0.47, tile % stages, tile + 1, ha="center", va="center", color="white", fontsize=9)
        axes.set(title=f"num_stages={stages}: {len(turns)} tiles done", ylim=(stages - 0.5, -0.5), xticks=[])
        axes.set_yticks(range(stages), [f"version {version}" for version in range(stages)])
    panels[-1].set(xlabel="time, if a load takes as long as two multiplications", xlim=(0, _TIMELINE_TICKS))
    keys = [Patch(color=palette.ORANGE, label="being loaded"), Patch(color=palette.BLUE, label="being multiplied")]
    drawn.legend(handles=keys, loc="outside upper right", ncols=2)
    return drawn


def capacities(devices: Sequence[str], used_bytes: int) -> Figure:
    drawn, axes = figure(2.6)
    targets = [get_gpu(name).target for name in devices]
    labels = [f"{name} ({target})" for name, target in zip(devices, targets, strict=True)]
    bars = axes.barh(labels, [target.smem_per_block_bytes / KIB for target in targets], 0.65, color=palette.BLUE)
    axes.bar_label(bars, padding=3, fontsize=9)
    axes.axvline(used_bytes / KIB, color=palette.RED, linestyle="--")
    axes.text(used_bytes / KIB + 3, 1, "our kernel", color=INK, va="center", fontsize=9)
    axes.set(xlabel="shared memory per block (KiB)", xlim=(0, 250))
    axes.invert_yaxis()
    return drawn


def occupancy_steps(devices: Sequence[str]) -> Figure:
    drawn, axes = figure(2.4)
    for name, style in zip(devices, ("-", "--"), strict=True):
        target = get_gpu(name).target
        sizes = range(24, target.smem_per_block_bytes // KIB + 3)
        blocks = [estimate_occupancy(target=target, threads=128, shared_bytes=kib * KIB).blocks_per_sm for kib in sizes]
        axes.step(sizes, blocks, style, label=name, linewidth=2)
    axes.set(xlabel="shared memory of one block (KiB)", ylabel="blocks per SM, at most")
    axes.legend()
    axes.grid(axis="y")
    return drawn


def packed(buffers: Sequence[tuple[str, int, int, int]], offsets: Mapping[str, int]) -> Markup:
    """A small arena: each buffer (name, bytes, first statement, last statement) as a box at its offset."""
    count = 1 + max(last for *_, last in buffers)
    top_kib = max(offsets[name] + size for name, size, _, _ in buffers) // KIB
    pitch, bottom = (svg.WIDTH - 2 * _MAP_LEFT) / count, _MAP_TOP + top_kib * _KIB_HEIGHT
    parts = [
        svg.label(_MAP_LEFT - 20, 8, "address (KiB)"),
        svg.box(_MAP_LEFT, _MAP_TOP, count * pitch, bottom - _MAP_TOP, None),
        *(svg.label(_MAP_LEFT - 7, bottom - kib * _KIB_HEIGHT, kib, anchor="end") for kib in range(top_kib + 1)),
        *(
            svg.label(_MAP_LEFT + (at + 0.5) * pitch, bottom + 12, f"statement {at}", anchor="middle")
            for at in range(count)
        ),
    ]
    for index, (name, size, first, last) in enumerate(buffers):
        left, width = _MAP_LEFT + first * pitch, (last - first + 1) * pitch
        top, height = bottom - (offsets[name] + size) / KIB * _KIB_HEIGHT, size / KIB * _KIB_HEIGHT
        parts.append(svg.box(left + 1, top + 1, width - 2, height - 2, palette.series_colour(index), name))
    return svg.picture(bottom + 22, parts, alt="; ".join(f"{name} at {at:,}" for name, at in offsets.items()))
