"""What becomes of one T.gemm: select, tile, then look for a refusal. No text is built here, so it is quick."""

from typing import Any, NamedTuple

from tilemodel.models.gemm.atoms import Tcgen05Atom, atoms_for, kind_of
from tilemodel.models.gemm.refusals import rules_for
from tilemodel.models.gemm.request import GemmRequest, Rule, first_unmet
from tilemodel.models.gemm.selection import native_family, select_instruction
from tilemodel.models.gemm.tiling import WARP_ROWS, Partition, Shape, choose_partition, mma_shape, wgmma_shape


class GemmPlan(NamedTuple):
    """The compiler's decisions, as far as it got. `refusal` is the rule that stopped it."""

    request: GemmRequest
    selected: str | None = None
    warp_partition: Partition | None = None
    shape: Shape | None = None
    atom: Tcgen05Atom | None = None
    refusal: Rule[Any] | None = None

    @property
    def instruction(self) -> str:
        """What is emitted: the selected family, "nothing_emitted" or "refused"."""
        if self.refusal or self.selected is None:
            return "refused"
        return "nothing_emitted" if self.dropped_columns == self.request.n else self.selected

    @property
    def covered_columns(self) -> int:
        """The columns of C that get an instruction.

        tcgen05 rounds each warp's share down, and counts the whole atoms in the sum (tcgen05_macro_generator.py:750).
        """
        if self.atom is None or self.warp_partition is None:
            return self.request.n
        warps = max(self.warp_partition[1], 1)
        return self.request.n // warps * warps // self.atom.n * self.atom.n

    @property
    def dropped_columns(self) -> int:
        return 0 if self.refusal else self.request.n - self.covered_columns

    @property
    def ignores_pair(self) -> bool:
        """Whether `use_2cta` got a one-block atom, which reads a whole B from a buffer that holds half."""
        return not self.refusal and self.request.use_2cta and self.atom is not None and self.atom.blocks == 1

    @property
    def works(self) -> bool:
        """Whether it lowers, and to code that computes all of C."""
        return not (self.refusal or self.dropped_columns or self.ignores_pair)

    @property
    def issues(self) -> int | None:
        """How many tensor-core instructions a warp executes. With tcgen05, one warp issues them for the block."""
        if self.refusal or self.shape is None or self.warp_partition is None:
            return None
        gemm, (rows, columns, depth), (m_warp, n_warp) = self.request, self.shape, self.warp_partition
        if self.atom:
            rows, n_warp = self.atom.rows_per_block, 1
        elif self.selected == "wgmma":
            rows = WARP_ROWS  # the four warps of a group execute each one together
        elif gemm.target.is_turing and gemm.a_dtype.bits <= 8:
            rows = 8  # even where a short K renames the instruction
        return gemm.m // m_warp // rows * (self.covered_columns // n_warp // columns) * (gemm.k // depth)


def _tile(gemm: GemmRequest, selected: str) -> GemmPlan:
    partition = choose_partition(gemm, selected)
    if selected == "tcgen05":
        kind = kind_of(gemm.a_dtype, gemm.accum_dtype)
        atoms = atoms_for(gemm.m, gemm.n, gemm.k, kind, allow_2cta=gemm.use_2cta, allow_ws=not gemm.block_scaled)
        atom = next(atoms, None)
        return GemmPlan(gemm, selected, partition, atom[:3] if atom else None, atom)
    if partition is None or selected == "fma":
        return GemmPlan(gemm, selected, partition)
    return GemmPlan(
        gemm, selected, partition, mma_shape(gemm) if selected == "mma" else wgmma_shape(gemm, partition[1])
    )


def plan_gemm(gemm: GemmRequest) -> GemmPlan:
    selected = select_instruction(gemm)
    if selected is None:
        family = native_family(gemm)
        unmet = first_unmet(family.conditions, gemm)
        assert unmet is not None
        return GemmPlan(gemm, refusal=unmet._replace(code=f"{family.instruction}-unavailable"))
    plan = _tile(gemm, selected)
    refusal = first_unmet(rules_for(plan), plan)
    return plan._replace(refusal=refusal) if refusal else plan
