"""A schedule put into words: what holds the II where it is, and what would lower it."""

from collections.abc import Iterator

from tilemodel.core.reasons import Finding, Severity
from tilemodel.core.sizes import MAX_SIZE
from tilemodel.models.ascend.program import Program
from tilemodel.models.ascend.solver import Floor, LoopProblem, Solution

_CAVEATS: dict[str, tuple[Severity, str, str]] = {
    "ub-row-alignment": (
        "warning",
        "FixPipe needs the rows in the UB to be a multiple of 32 bytes. The compiler logs a warning and goes on.",
        "Make block_N a multiple of 8.",
    ),
    "edge-padding": (
        "note",
        "The compiler cannot prove that this copy stays inside its tensor, so it also fills the rest of the tile, "
        "and charges MTE2 for the most that may be left.",
        "Use constant sizes that the tile divides, and write the position in the copy as an index times the side.",
    ),
    "index-arithmetic": (
        "note",
        "Every side of this T.Parallel is a power of two, so the compiler fuses its axes, and then charges the "
        "divisions and remainders that recover the indices as vector work.",
        "Read its cycles, and an II that they set, as too high.",
    ),
    "intrinsic-uncosted": (
        "note",
        "The compiler charges a call such as T.exp one cycle for the whole loop, less than one multiply.",
        "Read its cycles, and the II, as too low.",
    ),
}


def caveats(program: Program) -> Iterator[Finding]:
    """Findings on single tasks: costs that the compiler is known to misjudge, and rows that it warns of."""
    if not program.repeats:
        message = "The loop has a single step, so nothing overlaps, and its II says nothing of its time."
        yield Finding("note", "single-step", message, "Add up the tasks' latencies instead.")
    for task in (*program.loop, *program.epilogue):
        for code in task.cost.caveats:
            severity, message, fix = _CAVEATS[code]
            yield Finding(severity, code, f"{task.name}: {message}", fix, task.line)


def _floor_reason(floor: Floor) -> str:
    if floor.kind == "accumulator":
        return (
            f"Each {floor.tasks[0].name} adds to the last one's result in {floor.name}, "
            f"so it waits out that one's whole latency, {floor.cycles:,} cycles."
        )
    parts = " + ".join(f"{task.cost.ii_cycles:,} for {task.name}" for task in floor.tasks)
    return f"{floor.name} is never idle: {parts}."


def _chain_reason(problem: LoopProblem, solution: Solution, num_stages: int) -> str:
    chain = problem.critical_chain(solution)
    steps = " + ".join(f"{wait.cycles:,} for {problem.tasks[wait.before].name}" for wait, _ in chain)
    awaited = {buffer.name: buffer for _, buffer in chain if buffer}.values()
    held = " and ".join(f"{buffer.name} (x{solution.versions[buffer.name]})" for buffer in awaited)
    best = problem.solve(MAX_SIZE)
    if best.ii_cycles < solution.ii_cycles:
        needed = max(best.versions.values())
        stages = next(n for n in range(num_stages, needed + 1) if problem.solve(n).ii_cycles == best.ii_cycles)
        remedy = f"num_stages={stages} would bring the II down to {best.ii_cycles:,}."
    elif any(buffer.pinned_versions for buffer in awaited):
        remedy = "More stages would not help while T.annotate_buffer_versions fixes the versions."
    else:
        full = " and ".join(dict.fromkeys(buffer.storage for buffer in awaited))
        remedy = f"More stages would not help: another version does not fit in {full}. A shallower tile would."
    return f"Tasks wait for a free version of {held}. The round trip is {steps}. {remedy}"


def explain_ii(problem: LoopProblem, solution: Solution, num_stages: int) -> str:
    floor = problem.floors[0]
    return _floor_reason(floor) if solution.ii_cycles == floor.cycles else _chain_reason(problem, solution, num_stages)
