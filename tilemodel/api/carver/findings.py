"""What carver does not tell its user: lost tensor cores, hints that break its own rules, and why there are none."""

from collections.abc import Iterator, Sequence

from tilemodel.core.reasons import Check, Finding
from tilemodel.core.sizes import format_bytes, format_shape, round_up
from tilemodel.models.carver.hints import Hint
from tilemodel.models.carver.problem import CarverGpu, Operator, crash_cause
from tilemodel.models.carver.rules import MMA_SIDE, REGISTERS_PER_SM, Question, Walk

_RANKS_NAMED = 12
_USUAL_SIDE = 128


def name_hints(ranks: Sequence[int]) -> str:
    """The ranks in words, such as "hints 1, 2 and 5"."""
    names = [str(rank) for rank in ranks]
    if len(names) > _RANKS_NAMED:
        names[_RANKS_NAMED:] = [f"{len(names) - _RANKS_NAMED:,} more"]
    *others, last = names
    return f"hints {', '.join(others)} and {last}" if others else f"hint {last}"


def findings_for(question: Question, checks: Sequence[Check], walk: Walk, hints: Sequence[Hint]) -> Iterator[Finding]:
    """`checks` are the conditions for tensor cores, as far as the first that fails."""
    (problem, gpu, policy), count = question, f"{len(walk.visited):,} tiles"
    if policy != "textbook" and (cause := crash_cause(problem)):
        message = f"Carver raises an exception on this problem: {cause}."
        yield Finding("error", "carver-crashes", message, "Choose the tile yourself; there is next to nothing to tile.")
        return
    use_tc = bool(checks) and checks[-1].holds
    if not hints:
        yield Finding("error", "no-hints", *_why_empty(problem, gpu, walk, use_tc))
    if walk.cut_short and policy == "textbook":
        message = f"The sweep was cut short after {count}, so larger tiles, which may be better, were never tried."
        yield Finding("warning", "search-cut-short", message, 'Use policy="auto", which searches best first.')
    elif walk.cut_short:
        yield Finding("note", "search-cut-short", f"The search was cut short after {count}, as carver's own is.")
    yield from _hint_findings(hints, problem, gpu)
    if use_tc and gpu.l2_bytes is None:
        message = f"{gpu.name} has no L2 size, so raster_panel is unknown, and is left empty."
        yield Finding("note", "unknown-l2", message, "Add l2_mib to the device's description.")
    if not use_tc and policy == "auto" and problem.op == "matmul":
        message = f"Carver silently plans for no tensor cores. It uses them only if {checks[-1].condition}."
        yield Finding("warning", "carver-skips-tensor-cores", message, _way_to_tensor_cores(question))


def _way_to_tensor_cores(question: Question) -> str:
    pairs, (dtype, accum_dtype) = question.tensor_core_dtypes, question.dtypes
    if not pairs:
        return f'For tensor-core hints, ask about an sm_90 of this size: device="H100", cores={question.gpu.sms}.'
    if dtype == "float8_e4m3fn" and ("float8_e4m3", accum_dtype) in pairs:
        return 'Spell it dtype="float8_e4m3" when you ask carver.'
    if question.dtypes not in pairs:
        return f"Its table has {', '.join(map(' into '.join, sorted(pairs)))}."
    return "Pad the short side, or split the long one, if the kernel is to use T.gemm."


def _hint_findings(hints: Sequence[Hint], problem: Operator, gpu: CarverGpu) -> Iterator[Finding]:
    ranked = list(enumerate(hints, start=1))
    if over := {rank: hint for rank, hint in ranked if hint.smem_bytes > gpu.smem_cap_bytes}:
        most_bytes = max(hint.smem_bytes for hint in over.values())
        message = (
            f"Carver exceeds its own cap of {format_bytes(gpu.smem_cap_bytes)} in {name_hints([*over])}, with up "
            f"to {format_bytes(most_bytes)}: it counts only one stage while it grows rstep."
        )
        fits = most_bytes <= gpu.target.smem_per_block_bytes
        fix = f"None is needed on {gpu.name}, which allows a block more." if fits else "Halve block_K."
        yield Finding("note" if fits else "warning", "hint-over-cap", message, fix)
    if ragged := {rank: hint for rank, hint in ranked if any(map(int.__mod__, hint.block, hint.warp))}:
        first = next(iter(ragged.values()))
        message = (
            f"The warp tile does not divide the block in {name_hints([*ragged])}: "
            f"warps of {format_shape(first.warp)} cannot cover {format_shape(first.block)}."
        )
        yield Finding("warning", "warp-does-not-divide", message, _padding_advice(problem))


def _padding_advice(problem: Operator) -> str:
    m, n = (round_up(extent, _USUAL_SIDE if extent > _USUAL_SIDE else MMA_SIDE) for extent in problem.extents("S"))
    return f"Ask about m={m}, n={n} instead, and run that tile on the true sizes: T.copy guards the edges."


def _why_empty(problem: Operator, gpu: CarverGpu, walk: Walk, use_tc: bool) -> tuple[str, str]:
    """The cause, by the last test that any tile passed, and the fix."""
    if not walk.visited:
        sizes = zip("MNK", problem.shape, strict=True)
        short = " or ".join(f"{axis} = {size}" for axis, size in sizes if size < MMA_SIDE)
        cause = f"The textbook model tries only divisors from {MMA_SIDE} up, and there is none for {short}."
        return cause, 'Use policy="auto".'
    if not use_tc or not walk.ranking():
        return _over_the_caps(walk, gpu)
    m, n = problem.extents("S")
    if shaped := sum(score.shape_valid for score in walk.visited):
        cause = (
            f"Of the tiles that fit and divide the output ({shaped:,}), none can be shared out among whole warps in "
            f"pieces of {MMA_SIDE}x{MMA_SIDE}."
        )
    elif m % MMA_SIDE or n % MMA_SIDE or walk.cut_short:
        cause = (
            f"Tensor-core tiles need sides of at least {MMA_SIDE} that divide M = {m} and N = {n}, "
            "and the search met no such tile within the caps."
        )
    else:
        return _over_the_caps(walk, gpu)
    return f"{cause} Carver has no fallback.", f'{_padding_advice(problem)} Or use policy="default".'


def _over_the_caps(walk: Walk, gpu: CarverGpu) -> tuple[str, str]:
    least = min((score for score in walk.visited if score.priority is None), key=lambda score: score.smem_bytes)
    if least.limit == "smem":
        need = f"{format_bytes(least.smem_bytes)} of shared memory, against {format_bytes(gpu.smem_cap_bytes)}"
    else:
        need = f"{least.registers:,} registers, against {REGISTERS_PER_SM:,}"
    tile = format_shape((*least.block, *least.rstep))
    cause = f"No usable tile is within the caps. The smallest that was rejected, {tile}, needs {need}."
    return cause, f"Raise smem_cap, or round the sizes up to multiples of {MMA_SIDE} so that smaller tiles divide them."
