"""`lower_copy`: the compiler's answer for one T.copy, with its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from tilemodel.api.arguments import read_switches, read_target, read_threads
from tilemodel.api.copy import arguments
from tilemodel.api.copy.setting import Setting, facts_of, plan_neighbour, prologue_copies
from tilemodel.api.copy.surroundings import refusal_around
from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table, as_json
from tilemodel.core.sizes import format_shape, parse_shape, parse_size
from tilemodel.hardware import Device
from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import Target
from tilemodel.hardware.versions import DEFAULT_VERSION, get_version
from tilemodel.models.copy import vectors
from tilemodel.models.copy.advice import checks_for, findings_for, reason_for
from tilemodel.models.copy.conditions import WARP_GROUP_THREADS
from tilemodel.models.copy.decide import NORMAL, REFUSED, decide_copy
from tilemodel.models.copy.facts import CopyFacts, Hints, Pipeline

Sides = str | int | Sequence[int]


@dataclass(frozen=True)
class CopyLowering(Record):
    """What the compiler does with one copy. Fields that it never got as far as deciding are None."""

    arguments: Mapping[str, Any]
    instruction: str
    selected: str | None
    route: str
    launch_threads: int | None
    cp_async_bytes: int | None
    reason: str
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    _derived = ("works",)

    @property
    def works(self) -> bool:
        return self.instruction != REFUSED

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.works else EXIT_REFUSED

    def report(self) -> Report:
        given = self.arguments
        tile = f"{format_shape(given['tile'])} {given['dtype']}"
        title = f"{tile}, {given['src']} to {given['dst']}, {given['target']}: {self.instruction}"
        is_repeated = any(finding.message == self.reason for finding in self.findings)
        decisions = {
            "selected": self.selected,
            "emitted": self.instruction if self.works else None,
            "bytes per cp.async": self.cp_async_bytes,
            "threads launched": self.launch_threads,
        }
        table = Table(("decision", "outcome"), [row for row in decisions.items() if row[1] is not None])
        text = ["" if is_repeated else self.reason, *map(str, self.findings)]
        return Report(title, [*text, table, check_table(self.checks)])


def _as_keywords(setting: Setting) -> Mapping[str, Any]:
    fields = setting._asdict()
    fields |= {**fields.pop("hints")._asdict(), "tilelang_version": fields.pop("version")}
    return MappingProxyType({name: value if type(value) is tuple else as_json(value) for name, value in fields.items()})


def _prologue_widths(setting: Setting, copy: CopyFacts) -> list[int]:
    loads = prologue_copies(setting, copy)
    return [vectors.vector_bits(load) // 8 for load in loads if decide_copy(load).instruction == "CPAsync"]


def _describe(setting: Setting) -> CopyLowering:
    neighbour = plan_neighbour(setting)
    copy = facts_of(setting, neighbour)
    decision = decide_copy(copy)
    instruction, reason, findings = decision.instruction, reason_for(decision), findings_for(decision)
    widths = [vectors.vector_bits(copy) // 8] if instruction == "CPAsync" else []
    if instruction == NORMAL and (widths := _prologue_widths(setting, copy)):
        instruction, reason = "CPAsync", f"Only loads ahead of the loop are aligned for cp.async. Inside it, {reason}"
    if instruction != REFUSED and (refusal := refusal_around(setting, neighbour)):
        instruction, reason, findings = REFUSED, refusal.message, (refusal,)
    producers = WARP_GROUP_THREADS if copy.pipeline == Pipeline.SPECIALIZED else 0
    return CopyLowering(
        arguments=_as_keywords(setting),
        instruction=instruction,
        selected=decision.selected,
        route=decision.route.name,
        launch_threads=None if instruction == REFUSED else setting.threads + producers,
        cp_async_bytes=min(widths) if instruction == "CPAsync" else None,
        reason=reason,
        checks=checks_for(copy),
        findings=findings,
    )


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
    T.gemm, or its accumulator if the copy leaves a fragment or tensor memory. With `filled`, T.fill or T.clear
    writes the source first. With neither `target` nor `device`, the target is sm_90a. A refusal is a result, with its
    fix; only input that means nothing raises InputError.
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
        target=read_target(target, device),
        hints=hints,
        version=get_version(tilelang_version),
        **read_switches(
            gemm=gemm,
            filled=filled,
            dynamic_width=dynamic_width,
            pipeline_managed=pipeline_managed,
            has_layout_map=has_layout_map,
        ),
    )
    arguments.check_setting(setting)
    return _describe(setting)
