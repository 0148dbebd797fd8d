"""The decision path: every rule that was tested on the way to a plan, and whether it held."""

from collections.abc import Iterable, Iterator

from tilemodel.core.reasons import Check
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.refusals import rules_for
from tilemodel.models.gemm.request import Rule, Subject
from tilemodel.models.gemm.selection import families_tried


def _until_one_fails(rules: Iterable[Rule[Subject]], subject: Subject, step: str) -> Iterator[Check]:
    for rule in rules:
        holds = bool(rule.holds(subject))
        yield Check(f"{step}: {rule.text}", holds, rule.source)
        if not holds:
            return


def selection_checks(plan: GemmPlan) -> Iterator[Check]:
    for family in families_tried(plan.request):
        yield from _until_one_fails(family.conditions, plan.request, f"select {family.instruction}")
        if family.instruction == plan.selected:
            return


def lowering_checks(plan: GemmPlan) -> Iterator[Check]:
    return _until_one_fails(rules_for(plan), plan, f"lower {plan.selected}")
