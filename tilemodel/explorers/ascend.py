"""What bounds a GEMM's loop on Ascend: its timeline, pipe by pipe and buffer by buffer."""

from collections.abc import Iterator
from typing import NamedTuple

from tilemodel.api.ascend.envelope import estimate_ascend_envelope
from tilemodel.api.ascend.families import schedule_ascend_gemm
from tilemodel.api.ascend.schedule import AscendSchedule
from tilemodel.core.markup import Markup, join
from tilemodel.core.sizes import format_bytes
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer, Slider, palette, svg

_LEFT = 66
_RIGHT = svg.WIDTH - 2
_LANE_HEIGHT = 18
_LANE_PITCH = 23
_STEPS_SHOWN = 4
_SIDES = (16, 32, 40, 64, 96, 128, 160, 176, 192, 224, 256, 320, 384, 512)
_BOUNDS = {"accumulator": "the Cube's latency", "versions": "waiting for buffers"}


class _Span(NamedTuple):
    """Something that step `step` of the loop holds from `start` to `end`, with its result ready at `ready`."""

    step: int
    text: str
    start: int
    end: int
    ready: int


def _lanes(schedule: AscendSchedule, ii: int, steps: int) -> dict[str, list[_Span]]:
    lanes: dict[str, list[_Span]] = {}
    for task in schedule.tasks:
        if task.start_cycle is not None:
            operand, colon, _ = task.name.partition(":")
            lanes.setdefault(task.pipe, []).extend(
                _Span(
                    step, f"{operand * bool(colon)}{step}", start, start + task.ii_cycles, start + task.latency_cycles
                )
                for step, start in enumerate(range(task.start_cycle, task.start_cycle + steps * ii, ii))
            )
    for buffer in schedule.buffers:
        if buffer.held_cycles:
            for step in range(steps):
                start, end = (cycle + step * ii for cycle in buffer.held_cycles)
                lane = lanes.setdefault(f"{buffer.name} #{step % buffer.versions}", [])
                lane.append(_Span(step, str(step), start, end, end))
    return lanes


def _draw_lane(name: str, spans: list[_Span], top: float, horizon: int) -> Iterator[Markup]:
    def x(cycle: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * min(cycle, horizon) / horizon

    middle = top + _LANE_HEIGHT / 2
    yield svg.label(_LEFT - 6, middle, name, anchor="end")
    yield svg.box(_LEFT, top, _RIGHT - _LEFT, _LANE_HEIGHT, palette.GREY, opacity=0.15)
    shown = [span for span in spans if span.start < horizon]
    for step, text, start, end, _ in shown:
        width, tip = x(end) - x(start), f"step {step}: cycles {start:,} to {end:,}"
        yield svg.box(
            x(start), top, max(width - 1, width / 2), _LANE_HEIGHT, palette.series_colour(step), text, tip=tip
        )
    for step, _, _, end, ready in shown:
        if ready > end:
            yield svg.box(x(end) - 1, top + _LANE_HEIGHT, x(ready) - x(end) + 1, 3, palette.series_colour(step))


def timeline(schedule: AscendSchedule, *, horizon_cycles: int | None = None) -> Markup:
    """The first steps of the loop: a lane for each pipe, then one for each version of each buffer."""
    if (ii := schedule.ii_cycles) is None:
        return Markup()
    first_done = max(t.start_cycle + t.latency_cycles for t in schedule.tasks if t.start_cycle is not None)
    horizon = horizon_cycles or first_done + (_STEPS_SHOWN - 1) * ii
    parts: list[Markup] = []
    top, past_pipes = 2, False
    for name, spans in _lanes(schedule, ii, horizon // ii + 1).items():
        if "#" in name and not past_pipes:
            top, past_pipes = top + _LANE_PITCH // 2, True
        parts += _draw_lane(name, spans, top, horizon)
        top += _LANE_PITCH
    alt = f"A timeline of the loop, which starts a step every {ii:,} cycles. {schedule.reason}"
    return svg.picture(top + 40, parts, svg.axis(_LEFT, _RIGHT, top + 2, horizon, "cycles"), alt=alt)


def storage_bars(schedule: AscendSchedule) -> Markup:
    """How full each storage is, version by version."""
    rows = {
        f"{storage}, {format_bytes(used)} of {format_bytes(schedule.capacity_bytes[storage])}": [
            svg.Segment(
                buffer.name, buffer.version_bytes / schedule.capacity_bytes[storage], palette.series_colour(index)
            )
            for index, buffer in enumerate(schedule.buffers)
            if buffer.storage == storage
            for _ in range(buffer.versions)
        ]
        for storage, used in schedule.storage_bytes.items()
    }
    return svg.bars(rows, limits={"capacity": 1}, describe="{:.0%}".format, alt=f"Storage in use: {'; '.join(rows)}.")


def _draw(m: int, n: int, k: int, stages: int, dtype: str, operands: str, epilogue: str) -> Markup:
    schedule = schedule_ascend_gemm(
        tile=(m, n, k), dtype=dtype, num_stages=stages, operands=operands, epilogue=epilogue
    )
    if schedule.ii_cycles is None:
        return join(
            kit.verdict("bad", "The compiler refuses this kernel"),
            kit.finding_list(schedule.findings),
            kit.decision_path(schedule.checks),
            storage_bars(schedule),
        )
    envelope = estimate_ascend_envelope(tile=(m, n, k), dtype=dtype)
    bound = str(schedule.bound_by)
    tone: kit.Tone = "bad" if not schedule.fits else "warn" if bound == "versions" else "good"
    headline = f"II = {schedule.ii_cycles:,} cycles, set by {_BOUNDS.get(bound, bound)}"
    return join(
        kit.verdict(tone, headline + ("" if schedule.fits else ", and it does not fit"), schedule.reason),
        kit.facts(
            {
                "II, in cycles": schedule.ii_cycles,
                "MTE2's work": sum(task.ii_cycles for task in schedule.tasks if task.pipe == "MTE2"),
                "the Cube's work": envelope.ii_cycles["Cube"],
                "Cube busy": f"{envelope.ii_cycles['Cube'] / schedule.ii_cycles:.0%}",
            }
        ),
        kit.finding_list(schedule.findings),
        timeline(schedule),
        kit.note("One colour is one step of the loop. A thin tail is the wait for a result after the pipe is free."),
        storage_bars(schedule),
    )


def _python(m: int, n: int, k: int, stages: int, **kernel: str) -> str:
    return kit.python_call("schedule_ascend_gemm", tile=(m, n, k), num_stages=stages, **kernel)


def _command(m: int, n: int, k: int, stages: int, **kernel: str) -> str:
    return kit.command_line("ascend", tile=(m, n, k), num_stages=stages, **kernel)


EXPLORER = Explorer(
    name="ascend",
    title="What bounds this loop?",
    knobs=[
        Slider("m", "block_M", _SIDES, 128),
        Slider("n", "block_N", _SIDES, 128),
        Slider("k", "block_K", (16, 32, 48, 64, 128, 256, 512), 32),
        Slider("stages", "num_stages", range(1, 7), 2),
        Choice("dtype", "dtype", ("bfloat16", "float16", "float32", "hf32", "float8_e4m3fn"), "bfloat16"),
        Choice("operands", "T.gemm reads", {"L1": "L1", "L0": "L0A and L0B"}, "L1"),
        Choice(
            "epilogue", "result goes", {"gm": "straight out", "ub": "through the UB", "relu": "through a ReLU"}, "gm"
        ),
    ],
    draw=_draw,
    python=_python,
    command=_command,
    presets={
        "One more stage": {"stages": 3},
        "A tile that feeds the Cube": {"m": 256, "n": 224, "k": 128},
        "L0 is full": {"m": 256, "n": 224, "k": 128, "operands": "L0"},
        "An overflow that compiles": {"m": 320, "n": 256, "k": 64},
    },
)
