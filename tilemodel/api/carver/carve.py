"""The two questions: which tiles does carver suggest, and what does it make of this one?"""

from dataclasses import replace

from tilemodel.api.carver.arguments import Shape, read_loops, read_operator, read_question, read_sides
from tilemodel.api.carver.findings import findings_for
from tilemodel.api.carver.gemm_check import check_with_gemm
from tilemodel.api.carver.ranking import CarverHint, CarverRanking, TileScore
from tilemodel.api.carver.self_test import check_closed_form, closed_form_findings
from tilemodel.core.errors import InputError
from tilemodel.core.rules import checks_until_unmet
from tilemodel.core.sizes import parse_size
from tilemodel.hardware import DType, Gpu
from tilemodel.hardware.versions import DEFAULT_VERSION, get_version
from tilemodel.models.carver import rules, textbook
from tilemodel.models.carver.hints import Hint, suggest
from tilemodel.models.carver.problem import Operator, crash_cause, restore_unit_axes
from tilemodel.models.carver.rstep import first_rstep, rstep_ladders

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
    problem = read_operator(op, sizes, (dtype, accum_dtype, out_dtype), trans_a, trans_b)
    question, version = read_question(problem, policy, device, smem_cap, cores), get_version(tilelang_version)
    usual_topk = _TEXTBOOK_TOPK if question.policy == "textbook" else _CARVER_TOPK
    ranking = _rank(question, usual_topk if topk is None else parse_size(topk, "topk"))
    if problem.op == "matmul":
        hints, warnings = check_with_gemm(ranking.hints, question, version)
        ranking = replace(ranking, hints=tuple(hints), findings=(*warnings, *ranking.findings))
    if self_test:
        checks = tuple(check_closed_form(question))
        ranking = replace(ranking, self_test=checks, findings=(*ranking.findings, *closed_form_findings(checks)))
    return ranking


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
    problem = read_operator(op, sizes, (dtype, accum_dtype, out_dtype), trans_a, trans_b)
    question = read_question(problem, policy, device, smem_cap, cores)
    if question.policy == "textbook":
        block_k = (rules.MMA_SIDE,) if rstep is None else read_sides(rstep, "rstep", 1)
        return TileScore(**vars(textbook.score(problem, question.gpu, read_sides(block, "block", 2), block_k)))
    costing = rules.choose_policy(question)
    if cause := crash_cause(problem):
        raise InputError(f"carver scores no tile of {problem}: {cause}; make a side longer than 1")
    steps = first_rstep(costing, rstep_ladders(costing)) if rstep is None else read_loops(rstep, "rstep", problem, "R")
    return TileScore(**vars(rules.score(costing, read_loops(block, "block", problem, "S") or (1,), steps)))


def _rank(question: rules.Question, topk: int) -> CarverRanking:
    problem, gpu, policy = question
    if policy == "textbook":
        walk, policy_class, checks = textbook.sweep(problem, gpu), policy, []
        hints = [Hint(tile.block, tile.rstep, tile.smem_bytes, tile) for tile in walk.ranking()[:topk]]
    else:
        costing, checks = rules.choose_policy(question), [*checks_until_unmet(rules.TENSOR_CORE_RULES, question)]
        walk, hints = (rules.Walk((), False), []) if crash_cause(problem) else suggest(costing, topk)
        policy_class = "TensorCorePolicy" if costing.use_tc else "DefaultPolicy"
    found = tuple(findings_for(question, checks, walk, hints))
    return CarverRanking(*question, policy_class, tuple(_hint(h, problem) for h in hints), tuple(checks), found, walk)


def _hint(hint: Hint, problem: Operator) -> CarverHint:
    config = {}
    if problem.op == "matmul":
        sides = restore_unit_axes(hint.block, problem.extents("S")) + restore_unit_axes(
            hint.rstep, problem.extents("R")
        )
        config = dict(zip(("block_M", "block_N", "block_K"), sides, strict=True))
        config |= {"num_stages": hint.pipeline_stage, "threads": hint.threads} if hint.threads else {}
    return replace(CarverHint(**vars(hint)), score=TileScore(**vars(hint.score)), config=config)
