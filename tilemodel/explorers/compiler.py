"""One kernel, as it stands after each of the compiler's passes."""

import re
from typing import Any

from tilemodel.api.listing import list_kernels
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import kit
from tilemodel.explorers.example_question import ExampleQuestion
from tilemodel.explorers.memory_map import verdict_html

SOURCE = "example:matmul_relu"
# The passes that can change this kernel, in order, and what to look for after each.
PASSES = {
    "PreLowerSemanticCheck": "The kernel as it was written, with every size known.",
    "ProducerConsumerWarpSpecialized": "Where a pipelined load can use TMA, added threads take it over.",
    "PipelinePlanning": "Each statement of a pipelined loop gets a stage, and a place in the order.",
    "InjectSoftwarePipeline": "A planned loop is rewritten so that its loads run ahead.",
    "LayoutInference": "The GEMM's instruction and warps decide how the tiles are laid out.",
    "LowerTileOp": "Each copy gets its instruction.",
    "MergeSharedMemoryAllocations": "Each shared buffer gets its place in the arena.",
}
_PREVIOUS = dict(zip(list(PASSES)[1:], PASSES, strict=False))
_BLOCK_SLICE = re.compile(r"b[xy] \* \d+:[^,\]]+")  # the same in every pass, and too long for the page
_CHANGED_STYLE = f"color:inherit;padding:0;background:{kit.palette.ORANGE}40"


def _draw(after: str, device: str, **settings: Any) -> Markup:
    question = ExampleQuestion(SOURCE, settings, device=device)
    if (lowered := question.lowered()).status != "ok":
        return verdict_html(question.report())
    listings = (
        list_kernels(SOURCE, [lowered.kernel], name, lowered.target, lowered.version)
        for name in (_PREVIOUS.get(after, after), after)
    )
    before, now = (_BLOCK_SLICE.sub("…", each.text).splitlines() for each in listings)
    lines = ((line if line in before else tag("mark", line, style=_CHANGED_STYLE), "\n") for line in now)
    is_idle = after in _PREVIOUS and now == before
    return join(
        kit.verdict("info", f"After `{after}`", PASSES[after] + " Here it changes nothing." * is_idle),
        tag("pre", lines, class_="tm-listing", tabindex=0),
        kit.note("The lines that this pass changed are marked, and … stands for the block's own rows or columns."),
    )


def _python(after: str, device: str, **settings: Any) -> str:
    call = f"listing({after!r}, device={device!r}, settings={settings!r})"
    return f"{kit.python_call('KernelFile', SOURCE)}.{call}".replace("'", '"')


def _command(after: str, device: str, **settings: Any) -> str:
    return ExampleQuestion(SOURCE, settings, device=device).command(after=after)


EXPLORER = kit.Explorer(
    name="compiler",
    title="Step through the passes",
    knobs=(
        kit.Choice("after", "after the pass", {name: f"{n}. {name}" for n, name in enumerate(PASSES)}, "LowerTileOp"),
        kit.Choice("device", "device", ("T4", "A100", "RTX 4090", "H100", "RTX 5090"), "A100"),
        kit.Slider("num_stages", "num_stages", range(5), 3),
        kit.Slider("threads", "threads", (64, 128, 256), 128),
    ),
    draw=_draw,
    python=_python,
    command=_command,
    presets={
        "The plan": {"after": "PipelinePlanning"},
        "No pipeline": {"num_stages": 0},
        "Two roles on an H100": {"after": "ProducerConsumerWarpSpecialized", "device": "H100"},
    },
)
