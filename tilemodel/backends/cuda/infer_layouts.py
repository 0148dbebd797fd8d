"""LayoutInference: each GEMM gets its instruction, and then each fragment and operand tile its layout."""

from collections.abc import Iterable, Iterator

from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled, refusal
from tilemodel.backends.cuda.gemm_operands import check_operands
from tilemodel.backends.cuda.layout_inference import infer_fragments
from tilemodel.backends.cuda.layout_inference.failures import Plans
from tilemodel.backends.cuda.layout_inference.program import Question
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.tiles import arrange_tiles
from tilemodel.hardware.dtypes import get_dtype
from tilemodel.ir.buffers import FRAGMENT, REDUCER, SHARED, STATIC_SHARED, TMEM, Buffer
from tilemodel.ir.statements import Copy, Gemm, If, Loop, Parallel, Reduce, Statement, Store, While
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest

_SCOPES = {SHARED: "shared", STATIC_SHARED: "shared", FRAGMENT: "fragment", TMEM: "tmem"}


def infer_layouts(lowered: LoweredKernel) -> LoweredKernel:
    planned = {gemm: _plan(gemm, lowered) for gemm in lowered.every(Gemm)}
    gemms = {gemm: plan for gemm, plan in planned.items() if "E" not in gemm.options and not _strays(gemm)}
    found = [_unplanned(gemm, plan) for gemm, plan in planned.items() if gemm not in gemms]
    found += (fault for gemm, plan in gemms.items() if not plan.refusal for fault in check_operands(gemm, plan))
    tiles = dict(lowered.tiles)
    for statement, tile in arrange_tiles(tiles, lowered.threads, gemms):
        found += _check_clash(statement, gemms, tile, is_certain=not tiles[tile].is_written)
    accepted = {gemm: plan for gemm, plan in gemms.items() if not plan.refusal}
    fragments = infer_fragments(_question(accepted, lowered))
    if len(accepted) == len(gemms) and (finding := fragments.refusal or fragments.unknown):
        found.append(Diagnostic(finding, "refused" if fragments.refusal else "unknown"))
    return lowered._replace(gemms=gemms, tiles=tiles, fragments=fragments).with_diagnostics(found)


def _question(plans: Plans, lowered: LoweredKernel) -> Question:
    kernel = lowered.kernel
    return Question(
        tuple((statement, len(threads)) for statement, threads in lowered.threads.items() if _has_a_say(statement)),
        frozenset(store for loop in lowered.every(Loop) if loop.stages for store in _lone_stores(loop.body)),
        tuple(plans.items()),
        tuple((buffer, layout) for buffer, layout in kernel.layouts.items() if buffer.scope == FRAGMENT),
        frozenset(filter(lowered.config, kernel.pass_configs)),
        lowered.target,
        lowered.version,
    )


def _has_a_say(statement: Statement) -> bool:
    """A copy, a serial loop or a branch has one only if it names a fragment."""
    if type(statement) not in (Copy, Loop, While, If):
        return True
    reads, writes = statement.accesses()
    return any(region.buffer.scope in (FRAGMENT, REDUCER) for region in reads + writes)


def _lone_stores(body: Iterable[Statement]) -> Iterator[Store]:
    for statement in body:
        if type(statement) is Store:
            yield statement
        for inner in statement.bodies if type(statement) is not Parallel else ():
            yield from _lone_stores(inner)


def _strays(gemm: Gemm) -> list[Buffer]:
    """The operands that are where no tensor core looks: in a tensor, or in each thread's own registers."""
    return [side.buffer for side in (gemm.a, gemm.b, gemm.c) if side.buffer.scope not in _SCOPES]


def _unplanned(gemm: Gemm, plan: GemmPlan) -> Diagnostic:
    if "E" in gemm.options or plan.selected == "fma":
        return not_modelled(f"T.{gemm.kind} on these operands", gemm.line, "gap")
    stray = _strays(gemm)[0]
    message = f"{stray.name} is in {stray.scope} memory, which tensor cores cannot use."
    return refusal("operand-scope", message, "Copy A and B to shared memory, and accumulate in a fragment.", gemm.line)


def _plan(gemm: Gemm, lowered: LoweredKernel) -> GemmPlan:
    """The GEMM model's answer. Selection treats a stray operand as it does a fragment."""
    a, b, c = gemm.a.buffer, gemm.b.buffer, gemm.c.buffer
    a_scope, b_scope, c_scope = (_SCOPES.get(buffer.scope, "fragment") for buffer in (a, b, c))
    family = gemm.kind.partition("_")[0]
    request = GemmRequest(
        *gemm.shape,
        a_dtype=get_dtype(a.dtype),
        b_dtype=get_dtype(b.dtype),
        accum_dtype=get_dtype(c.dtype),
        target=lowered.target,
        threads=len(lowered.threads[gemm]),
        a_scope=a_scope,
        b_scope=b_scope,
        c_scope=c_scope,
        trans_a=gemm.transpose_a,
        trans_b=gemm.transpose_b,
        policy=gemm.policy,
        explicit=family if family in ("wgmma", "tcgen05") else None,
        use_2cta=bool(gemm.options.get("use_2cta")),
        block_scaled="blockscaled" in gemm.kind,
        disable_wgmma=lowered.config("tl.disable_wgmma"),
        has_mbar=gemm.options.get("mbar") is not None,
        version=lowered.version,
    )
    return plan_gemm(request)


def _check_clash(user: Gemm | Reduce, plans: Plans, tile: Buffer, *, is_certain: bool) -> Iterator[Diagnostic]:
    reader = plans[user].selected if isinstance(user, Gemm) else f"T.{user.kind}"
    if not is_certain:
        yield not_modelled(f"Whether {reader} can read the layout that was written for {tile.name}", user.line)
    elif not (isinstance(user, Gemm) and plans[user].refusal):
        message = f"{reader} reads {tile.name} in a layout of its own, but the tile already has another."
        fix = "Remove it from T.annotate_layout, or give this line a copy of the tile."
        yield refusal("tile-layout-conflict", message, fix, user.line)
