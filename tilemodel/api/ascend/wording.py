"""A schedule put into words: why it is refused, what holds the II where it is, and what would lower it."""

from collections.abc import Iterator
from typing import Any

from tilemodel.core.reasons import Finding, Severity
from tilemodel.core.rules import Rule
from tilemodel.core.sizes import MAX_SIZE, format_bytes, format_shape, round_up
from tilemodel.models.ascend import limits
from tilemodel.models.ascend.program import Halving, MathCall, Program, Transfer, Transposes
from tilemodel.models.ascend.rules import Floor
from tilemodel.models.ascend.solver import LoopProblem, Solution

_WHAT_SHRINKS = {
    "L1": "block_K, or else block_M or block_N",
    "L0A": "block_K or block_M (or hand T.gemm the L1 tiles, which it slices itself)",
    "L0B": "block_K or block_N (or hand T.gemm the L1 tiles, which it slices itself)",
    "L0C": "block_M or block_N",
    "UB": "the tile",
}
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


def refusal(rule: Rule[Any], subject: limits.Subject) -> Finding:
    return Finding("error", rule.code, *_cause_and_fix(rule, subject), subject.line)


def overflow(use: limits.StorageUse) -> Finding:
    cause, fix = _cause_and_fix(limits.FITS, use)
    unchecked = "The compiler does not notice: it checks only storages in which a loop chooses versions."
    return Finding("warning", f"{use.storage.lower()}-overflow", f"{cause} {unchecked}", fix, use.line)


def _cause_and_fix(rule: Rule[Any], subject: limits.Subject) -> tuple[str, str]:
    match subject:
        case Halving((int(rows), _), _) if rows % 2:
            cause = f"T.dual_copy cannot share {rows:,} rows equally between two vector cores."
            return cause, f"Make block_M even, such as {rows + 1}, or copy the accumulator straight to global memory."
        case Halving(whole, half):
            cause = f"T.dual_copy cannot share a {format_shape(whole)} tile out as {format_shape(half)}."
            return cause, "Give the UB buffer exactly half the rows, or half the columns."
        case Transfer(kind, origin, source_dtype, destination_dtype):
            cause = f"T.{kind} from {origin} cannot convert {source_dtype} to {destination_dtype}."
            return cause, "Convert inside T.SimtVF, or in a plain T.copy out of L0C."
        case MathCall(name, dtype):
            cause = f"Code generation has no T.{name} for {dtype}, and stops at an unresolved call."
            return cause, "Cast the argument to float32."
        case Transposes():
            cause = "T.gemm takes operands from L1 only with transpose_A=False and transpose_B=True."
            return cause, "Store A as (M, K) and B as (N, K), or copy the operands to L0A and L0B yourself."
        case limits.StorageUse(storage, buffers, capacity_bytes):
            need = f"{format_bytes(subject.least_bytes)} for {' and '.join(buffer.name for buffer in buffers)}"
            fix = f"Save {format_bytes(subject.least_bytes - capacity_bytes)} by shrinking {_WHAT_SHRINKS[storage]}."
            return f"{storage} holds {format_bytes(capacity_bytes)}, and must take at least {need}.", fix
    (m, n, k, element, *_), group = subject, subject.fractal_k
    slices = f"T.gemm takes L1 operands through L0 in slices of K, each a multiple of {group} deep in {element}"
    if rule is limits.SLICE_FITS:
        cause = f"{slices}, and with {max(m, n):,} rows none fits in {format_bytes(limits.SLICE_BYTES)}."
        return cause, f"Keep block_M and block_N at {limits.LONGEST_SLICED_SIDE} or less."
    if rule is limits.SLICE_DIVIDES:
        return (
            f"{slices}, and none divides {k:,}.",
            f"Make block_K a multiple of {group}, such as {round_up(k, group)}.",
        )
    cause = f"T.gemm has no template for {element} operands in L1."
    return cause, "Use float8_e4m3fn, or copy the operands to L0A and L0B yourself."


def caveats(program: Program) -> Iterator[Finding]:
    """Findings on single tasks: costs that the compiler is known to misjudge, and rows that it warns of."""
    if not program.repeats:
        message = "The loop has a single step, so nothing overlaps, and its II says nothing of its time."
        yield Finding("note", "single-step", message, "Add up the tasks' latencies instead.")
    for task in program.tasks:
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
    steps = " + ".join(f"{wait.cycles:,} for {problem.tasks[wait.before].name}" for wait in chain)
    awaited = {wait.buffer: problem.buffers[wait.buffer] for wait in chain if wait.buffer}.values()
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
    floor = problem.floor
    return _floor_reason(floor) if solution.ii_cycles == floor.cycles else _chain_reason(problem, solution, num_stages)
