"""What becomes of one T.gemm: select, tile, then look for a refusal. No text is built here, so it is quick."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tilemodel.core.rules import Rule, first_unmet
from tilemodel.models.gemm import rules
from tilemodel.models.gemm.atoms import Tcgen05Atom
from tilemodel.models.gemm.refusals import FULL_DEPTH, MMA_FAULTS, TCGEN05_FAULTS, requirements
from tilemodel.models.gemm.request import GemmRequest


class GemmPlan(NamedTuple):
    """The compiler's decisions, as far as it got. `refusal` is the rule that stopped it."""

    request: GemmRequest
    selected: str | None = None
    warp_partition: rules.Partition | None = None
    shape: rules.Shape | None = None
    atom: Tcgen05Atom | None = None
    refusal: Rule[GemmRequest] | None = None
    fault: Rule[GemmRequest] | None = None  # the refusal, or else what is wrong with the code that is emitted

    @property
    def instruction(self) -> str:
        """What is emitted: the selected family, "nothing_emitted" or "refused"."""
        if self.refusal or self.selected is None:
            return "refused"
        return "nothing_emitted" if self.dropped_columns == self.request.n else self.selected

    @property
    def uses_descriptors(self) -> bool:
        """Whether the tensor cores read shared operands in place, so that these must lie as a descriptor can say."""
        return self.selected in ("wgmma", "tcgen05")

    @property
    def dropped_columns(self) -> int:
        return self.request.n - rules.tcgen05_columns(self.request, self.atom) if self.atom and not self.refusal else 0

    @property
    def works(self) -> bool:
        """Whether it lowers, and to code that compiles, runs and computes all of C."""
        return self.fault in (None, FULL_DEPTH) and not self.refusal

    @property
    def issues(self) -> int | None:
        """How many tensor-core instructions a warp executes. With tcgen05, one warp issues them for the block."""
        if self.refusal or self.shape is None or self.warp_partition is None:
            return None
        gemm, (rows, columns, depth), (m_warp, n_warp) = self.request, self.shape, self.warp_partition
        if self.atom:
            rows, n_warp = self.atom.rows_per_block, 1
        elif self.selected == "wgmma":
            rows = rules.WARP_ROWS  # the four warps of a group execute each one together
        elif gemm.target.is_turing and gemm.a_dtype.bits <= 8:
            rows = 8  # even where a short K renames the instruction
        return gemm.m // m_warp // rows * ((gemm.n - self.dropped_columns) // n_warp // columns) * (gemm.k // depth)


def native_family(gemm: GemmRequest) -> tuple[rules.Family, Rule[GemmRequest] | None]:
    """The fastest family that the target and the call allow (or else the last one tried), and what it lacks here."""
    for family in rules.families_tried(gemm):
        unmet = first_unmet(family.conditions, gemm)
        if unmet is None or unmet.fields != "target":
            break
    return family, unmet


@lru_cache(maxsize=1024)  # many of an autotuner's configurations share a tile
def plan_gemm(gemm: GemmRequest) -> GemmPlan:
    selected = rules.select_instruction(gemm)
    if selected is None:
        family, unmet = native_family(gemm)
        refusal = unmet and replace(unmet, code=f"{family.instruction}-unavailable")
        return GemmPlan(gemm, refusal=refusal, fault=refusal)
    partition = rules.choose_partition(gemm, selected)
    atom = rules.tcgen05_atom(gemm) if selected == "tcgen05" else None
    shape = atom[:3] if atom else None
    if partition and selected in ("mma", "wgmma"):
        shape = rules.mma_shape(gemm) if selected == "mma" else rules.wgmma_shape(gemm)
    refusal = first_unmet(requirements(gemm, selected), gemm)
    is_plain_mma = selected == "mma" and not gemm.block_scaled and not gemm.target.is_volta
    fault = refusal or first_unmet(TCGEN05_FAULTS if atom else MMA_FAULTS if is_plain_mma else (), gemm)
    return GemmPlan(gemm, selected, partition, shape, atom, refusal, fault)
