"""The two questions: which tiles does carver suggest, and what does it make of this one?"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from math import prod

from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import ceil_div, parse_shape, parse_size
from tilemodel.hardware import DType, Gpu
from tilemodel.hardware.versions import DEFAULT_VERSION, get_version
from tilemodel.models.carver import findings, textbook
from tilemodel.models.carver.closed_form import check_closed_form, closed_form_findings
from tilemodel.models.carver.cost import MMA_SIDE, TileScore
from tilemodel.models.carver.gemm_check import check_with_gemm
from tilemodel.models.carver.hints import CarverHint, gemm_config, make_hint
from tilemodel.models.carver.loops import Sides, crash_cause, drop_unit_axes
from tilemodel.models.carver.policy import choose_policy
from tilemodel.models.carver.problem import POLICIES, Machine, Problem, parse_machine, parse_problem
from tilemodel.models.carver.ranking import CarverRanking
from tilemodel.models.carver.rstep import first_rstep, grown_rstep, rstep_ladders
from tilemodel.models.carver.search import Walk, search

Shape = str | int | Iterable[int]

_CARVER_TOPK, _TEXTBOOK_TOPK = 10, 12


def carve(
    *,
    op: str = "matmul",
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    shape: Shape | None = None,
    structure: str | None = None,
    dtype: str | DType = "float16",
    accum_dtype: str | DType | None = None,
    out_dtype: str | DType | None = None,
    trans_a: bool = False,
    trans_b: bool = True,
    device: str | Gpu = "H100",
    smem_cap: int | str | None = None,
    cores: int | None = None,
    policy: str = "auto",
    topk: int | None = None,
    self_test: bool = False,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> CarverRanking:
    """The hints that TileLang's carver gives for an operator, best first, with why and what is wrong with them.

    A matmul takes `m`, `n` and `k`; a gemv `n` and `k`; an elementwise operator `shape`; a reduction `shape` and
    `structure`. `policy` is "auto" (as `recommend_hints`), "default" (no tensor cores) or "textbook".
    """
    sizes = {"m": m, "n": n, "k": k, "shape": shape, "structure": structure}
    problem = parse_problem(op, sizes, (dtype, accum_dtype, out_dtype), trans_a, trans_b)
    policy, version = _parse_policy(policy, problem), get_version(tilelang_version)
    machine = parse_machine(device, policy, smem_cap, cores)
    count = None if topk is None else parse_size(topk, "topk")
    if policy == "textbook":
        ranking = _rank_as_textbook(problem, machine, count or _TEXTBOOK_TOPK)
    else:
        ranking = _rank_as_carver(problem, machine, policy, count or _CARVER_TOPK)
    if problem.op == "matmul":
        hints, warnings = check_with_gemm(ranking.hints, problem, machine, version)
        ranking = replace(ranking, hints=tuple(hints), findings=(*warnings, *ranking.findings))
    return _with_self_test(ranking) if self_test else ranking


def score_tile(
    *,
    block: Shape,
    rstep: Shape | None = None,
    op: str = "matmul",
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    shape: Shape | None = None,
    structure: str | None = None,
    dtype: str | DType = "float16",
    accum_dtype: str | DType | None = None,
    out_dtype: str | DType | None = None,
    trans_a: bool = False,
    trans_b: bool = True,
    device: str | Gpu = "H100",
    smem_cap: int | str | None = None,
    cores: int | None = None,
    policy: str = "auto",
) -> TileScore:
    """What one output tile costs in the search that `carve` runs. `rstep` defaults to the one that it starts with."""
    sizes = {"m": m, "n": n, "k": k, "shape": shape, "structure": structure}
    problem = parse_problem(op, sizes, (dtype, accum_dtype, out_dtype), trans_a, trans_b)
    policy = _parse_policy(policy, problem)
    machine = parse_machine(device, policy, smem_cap, cores)
    if policy == "textbook":
        block_k = (MMA_SIDE,) if rstep is None else _parse_sides(rstep, "rstep", 1)
        return next(textbook.scores(problem, machine, _parse_sides(block, "block", 2), block_k))
    costing, _ = choose_policy(problem, machine, policy)
    if cause := crash_cause(problem, costing.loops):
        raise InputError(f"carver scores no tile of {problem}: {cause}; make a side longer than 1")
    steps = (
        first_rstep(costing, rstep_ladders(costing)) if rstep is None else _parse_loops(rstep, "rstep", problem, "R")
    )
    return costing.score(_parse_loops(block, "block", problem, "S") or (1,), steps)


def _parse_policy(policy: str, problem: Problem) -> str:
    policy = choose("policy", policy, POLICIES)
    if policy == "textbook" and problem.op != "matmul":
        raise InputError(f"the policy textbook covers only matmul, not {problem.op}; choose auto or default")
    return policy


def _parse_sides(value: Shape, name: str, count: int) -> Sides:
    sides = parse_shape(value, name)
    if len(sides) != count:
        raise InputError(f"{name} must have {count} side{'s' * (count != 1)} here, not {quoted(value)}")
    return sides


def _parse_loops(value: Shape, name: str, problem: Problem, kind: str) -> Sides:
    """Sides along the S or the R loops, given for all of them or, as hints are, without those of extent 1."""
    sides, extents = parse_shape(value, name), problem.extents(kind)
    if len(sides) == len(drop_unit_axes(extents, extents)):
        return sides
    return drop_unit_axes(_parse_sides(sides, name, len(extents)), extents)


def _rank_as_carver(problem: Problem, machine: Machine, policy: str, topk: int) -> CarverRanking:
    """Search, then finish the best tiles until `topk` have become hints (default.py:72-94)."""
    costing, checks = choose_policy(problem, machine, policy)
    policy_class = "TensorCorePolicy" if costing.use_tc else "DefaultPolicy"
    if cause := crash_cause(problem, costing.loops):
        crash = findings.crash_finding(cause)
        return CarverRanking(problem, machine, policy, policy_class, (), checks, (crash,), Walk([], cut_short=False))
    ladders = rstep_ladders(costing)
    walk = search(costing, first_rstep(costing, ladders))
    usable = (score for score in walk.ranking() if score.shape_valid)
    attempts = (make_hint(costing, score, grown_rstep(costing, score, ladders)) for score in usable)
    hints = tuple(islice(filter(None, attempts), topk))
    found = [
        *findings.search_findings(problem, machine, walk, policy_class, hints),
        *findings.hint_findings(hints, problem, machine),
    ]
    if policy == "auto" and problem.op == "matmul":
        found += findings.policy_findings(costing, checks)
    return CarverRanking(problem, machine, policy, policy_class, hints, checks, tuple(found), walk)


def _rank_as_textbook(problem: Problem, machine: Machine, topk: int) -> CarverRanking:
    walk = textbook.sweep(problem, machine)
    hints = tuple(
        CarverHint(tile.block, tile.rstep, tile.smem_bytes, tile, config=gemm_config(*tile.block, *tile.rstep))
        for tile in walk.ranking()[:topk]
    )
    found = findings.search_findings(problem, machine, walk, "textbook", hints)
    return CarverRanking(problem, machine, "textbook", "textbook", hints, (), tuple(found), walk)


def _with_self_test(ranking: CarverRanking) -> CarverRanking:
    problem = ranking.problem

    def grid_traffic_bytes(block: Sides) -> float:
        if ranking.policy == "textbook":
            return textbook.grid_traffic_bytes(problem, block)
        costing, _ = choose_policy(problem, ranking.machine, ranking.policy)
        sides = drop_unit_axes(block, problem.extents("S")) or (1,)
        return costing.traffic_bytes(sides) * prod(map(ceil_div, costing.loops.space, sides))

    checks = check_closed_form(problem, grid_traffic_bytes)
    return replace(ranking, self_test=checks, findings=(*ranking.findings, *closed_form_findings(checks)))
