"""`lower_copy`: the compiler's answer for one T.copy, with its reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tilemodel.api.arguments import also_spelled, read_switches, read_target, read_threads
from tilemodel.api.copy import arguments
from tilemodel.api.copy.advice import checks_for, findings_for, reason_for
from tilemodel.api.copy.kernel import FILL_LINE, GEMM_LINE, PASS_CONFIGS, Setting, build_kernel
from tilemodel.api.gemm import advice as gemm_advice
from tilemodel.api.lowerings import Keywords, Lowering
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline import PASSES, lower
from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Finding
from tilemodel.core.report import Report, as_json
from tilemodel.core.sizes import format_shape, parse_shape, parse_size
from tilemodel.hardware import Device, DType, Target, get_dtype
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version
from tilemodel.ir.statements import Fill
from tilemodel.models.copy.facts import Hints, Pipeline
from tilemodel.models.copy.rules import REFUSED, decide_copy

Sides = str | int | Sequence[int]


@dataclass(frozen=True)
class CopyLowering(Lowering):
    """What the compiler does with one copy."""

    route: str
    launch_threads: int | None
    cp_async_bytes: int | None

    def report(self) -> Report:
        tile = format_shape(self.arguments["tile"]) + " {dtype}, {src} to {dst}, {target}".format_map(self.arguments)
        decisions = {"bytes per cp.async": self.cp_async_bytes, "threads launched": self.launch_threads}
        return self._report(tile, {"emitted": self.instruction if self.works else None, **decisions})


def _refusals_around(lowered: LoweredKernel) -> Iterator[Finding]:
    """What refuses a kernel whose copy is fine. Its lines are no user's, so the findings name none."""
    for plan in lowered.gemms.values():
        if plan.refusal:
            cause = gemm_advice.findings_for(plan)[0]
            message = f"The GEMM that uses this tile is refused. {cause.message}"
            yield Finding("error", "gemm-refused", message, cause.fix)
    for found in (each.finding for each in lowered.diagnostics if each.effect == "refused"):
        code = {FILL_LINE: "fill-refused", GEMM_LINE: "gemm-refused"}.get(found.line or 0, found.code)
        if code == "uneven-fragment" and lowered.every(Fill):  # layout inference names the copy, which comes after
            code = "fill-refused"
        yield Finding("error", code, found.message, found.fix)


def _lower(setting: Setting, target: Target, version: Version) -> CopyLowering:
    kernel, copy = build_kernel(setting)
    lowered = lower(kernel, target, version, stop_after="LayoutInference")
    if setting.pipeline_managed:
        lowered = lowered._replace(pipelines={copy: Pipeline.MARKED})
    lowered = PASSES["LowerTileOp"](lowered)
    decision = lowered.transfers[copy].decision
    assert decision is not None  # the copy model is asked about every plain copy
    if not setting.has_layout_map:
        decision = decide_copy(replace(decision.facts, has_layout_map=False))
    instruction, reason, findings = decision.instruction, reason_for(decision), findings_for(decision)
    if instruction != REFUSED and (refusal := next(_refusals_around(lowered), None)):
        instruction, reason, findings = REFUSED, refusal.message, (refusal,)
    uncompiled: list[Finding] = []
    if instruction != REFUSED and decision.facts.source.scope == "tmem":
        from tilemodel.backends.cuda.soundness.instructions import check_tensor_memory  # seldom needed

        uncompiled = [replace(finding, line=None) for finding in check_tensor_memory(lowered)]
    given = setting._asdict() | setting.hints._asdict() | {"target": target, "tilelang_version": version}
    del given["hints"]
    vectors = decision.facts.vectors
    return CopyLowering(
        arguments=Keywords({name: value if type(value) is tuple else as_json(value) for name, value in given.items()}),
        instruction=instruction,
        selected=decision.selected,
        route=decision.route.name,
        launch_threads=None if instruction == REFUSED else lowered.launch_threads,
        cp_async_bytes=(vectors.prologue_bits or vectors.bits) // 8 if instruction == "CPAsync" else None,
        reason=reason,
        checks=tuple(checks_for(decision)),
        findings=(*uncompiled, *findings),
        works=instruction != REFUSED and not uncompiled,
    )


@also_spelled(PASS_CONFIGS)
def lower_copy(
    *,
    tile: Sides,
    src: str = "global",
    dst: str = "shared",
    dtype: str | DType = "float16",
    dst_dtype: str | DType | None = None,
    tensor: Sides | None = None,
    strides: Sides | None = None,
    col_offset: int | str = 0,
    dynamic_width: bool = False,
    num_stages: int | str | None = None,
    gemm: bool = False,
    filled: bool = False,
    cleared: bool = False,
    threads: int | str = 128,
    target: str | Target | None = None,
    device: str | Device | None = None,
    op: str = "copy",
    prefer_instruction: str | None = None,
    disable_tma: bool = False,
    cluster_mask: int | str = 0,
    coalesced_width: int | str | None = None,
    force_cp_async: bool = False,
    disable_tma_lower: bool = False,
    disable_warp_specialized: bool = False,
    enable_async_copy: bool = True,
    pipeline_managed: bool = False,
    has_layout_map: bool = True,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> CopyLowering:
    """What the compiler emits for T.copy of one `tile` from the scope `src` to the scope `dst`.

    `tensor` is the shape of the global side, by default a large matrix with aligned rows. With `num_stages`, the copy
    is in a T.Pipelined loop that walks down the tensor's first axis. With `gemm`, the on-chip tile is operand A of a
    T.gemm, or its accumulator if the copy leaves a fragment or tensor memory. With `filled`, T.fill writes the
    source first; with `cleared`, T.clear does. With neither `target` nor `device`, the target is sm_90a. The pass
    configs may be in `pass_configs`. A refusal is a result, with its fix; only meaningless input raises InputError.
    """
    sides, scopes = parse_shape(tile, "tile"), arguments.read_scopes(src, dst)
    if "global" not in scopes and (tensor is not None or strides is not None):
        raise InputError("tensor and strides describe a global tensor; choose global for src or dst")
    hints = Hints(
        op=arguments.read_call(op, **read_switches(force_cp_async=force_cp_async)),
        prefer_instruction=arguments.read_preference(prefer_instruction),
        cluster_mask=arguments.read_mask(cluster_mask),
        coalesced_width=None if coalesced_width is None else parse_size(coalesced_width, "coalesced_width"),
        **read_switches(
            disable_tma=disable_tma,
            disable_tma_lower=disable_tma_lower,
            disable_warp_specialized=disable_warp_specialized,
            enable_async_copy=enable_async_copy,
        ),
    )
    shape, steps = arguments.read_tensor(tensor, strides, sides) if "global" in scopes else (None, None)
    setting = Setting(
        tile=sides,
        src=scopes[0],
        dst=scopes[1],
        dtype=get_dtype(dtype),
        dst_dtype=get_dtype(dtype if dst_dtype is None else dst_dtype),
        tensor=shape,
        strides=steps,
        col_offset=parse_size(col_offset, "col_offset", minimum=0),
        num_stages=None if num_stages is None else parse_size(num_stages, "num_stages", minimum=0),
        threads=read_threads(threads),
        hints=hints,
        **read_switches(
            gemm=gemm,
            filled=filled,
            cleared=cleared,
            dynamic_width=dynamic_width,
            pipeline_managed=pipeline_managed,
            has_layout_map=has_layout_map,
        ),
    )
    arguments.check_setting(setting)
    return _lower(setting, read_target(target, device), get_version(tilelang_version))
