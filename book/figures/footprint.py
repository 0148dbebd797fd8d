"""The figures of "Does it fit?"."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tilemodel.core.sizes import KIB
from tilemodel.explorers.kit import palette
from tilemodel.hardware import get_gpu
from tilemodel.models.occupancy import estimate_occupancy
from tilemodel.notebook.plots import INK, figure

_LOAD_TICKS, _TIMELINE_TICKS = 2, 12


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


def capacities(devices: Sequence[str], budget_bytes: int) -> Figure:
    drawn, axes = figure(2.6)
    targets = [get_gpu(name).target for name in devices]
    labels = [f"{name} ({target})" for name, target in zip(devices, targets, strict=True)]
    bars = axes.barh(labels, [target.smem_per_block_bytes / KIB for target in targets], 0.65, color=palette.BLUE)
    axes.bar_label(bars, padding=3, fontsize=9)
    axes.axvline(budget_bytes / KIB, color=palette.RED, linestyle="--")
    axes.text(budget_bytes / KIB + 3, 0, "our kernel's budget", color=INK, va="center", fontsize=9)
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
