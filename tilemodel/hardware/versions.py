"""Everything in which the TileLang releases that are modelled differ. A model asks for a flag, never for a name."""

from dataclasses import dataclass, replace

from tilemodel.core.errors import unknown_name
from tilemodel.core.report import Named


@dataclass(frozen=True, slots=True)
class Version(Named):
    """One TileLang release, as the behaviours that set it apart. The defaults are the oldest release's."""

    name: str
    # A tile with less K than an mma takes gets a shorter mma, which may not exist (mma_macro_generator.py:131).
    shortens_mma_k: bool = True
    # sm_80 to sm_89 refuse dtypes that they have no mma for, fp8 before sm_89 among them (src/cuda/op/gemm.cc).
    checks_ampere_dtypes: bool = False
    # A cp.async pipeline whose trip count is known only at run time crashes code generation (inject_pipeline.cc).
    crashes_on_runtime_trip_count: bool = True
    # Warp specialisation leaves alone a pipelined loop in a while, where it used to crash (producer_consumer_ws.cc).
    declines_inside_while: bool = False
    # It does not move statements from outside an enclosing loop or condition into its two branches (same file).
    keeps_prelude_nested: bool = False
    # A producer that only issues TMA runs its loop on one warp, under a condition (same file).
    narrows_producer: bool = False
    # The pipeline planner follows a load's dependencies through the indices that it reads (pipeline_planning.cc).
    plans_through_indices: bool = False
    # A named value that a pipelined loop reads from its own buffers is left undefined in the epilogue.
    loses_peeled_lets: bool = True
    # A buffer used by several pipelined loops gets the versions of the deepest, not the last (inject_pipeline.cc).
    sizes_for_deepest_pipeline: bool = False
    # A tall accumulator cannot be reduced down its columns: a proof fails (src/backend/common/op/reduce.h:544).
    fails_on_column_reduction: bool = True
    # A reduction may keep its axis, with length 1, in the result (src/op/reduce.cc).
    reduces_to_same_rank: bool = False
    # stmatrix may write part of a shared buffer, not only all of it (src/cuda/op/copy.cc:1161).
    stmatrix_into_slices: bool = False
    # T.Parallel takes coalesced_width as a plain int, which used to crash layout inference (language/loop.py).
    converts_coalesced_width: bool = False
    # A T.vectorized loop may start anywhere (src/transform/loop_vectorize.cc:1130).
    vectorizes_from_any_start: bool = False
    # A fill must end inside its buffer, where it only had to be no longer (src/op/fill.cc).
    checks_fill_end: bool = False
    # A negative index must not reach past the start of its axis (src/transform/legalize_negative_index.cc).
    checks_negative_indices: bool = False
    # T.ptx_wait_group takes a count that is known only at run time, and then waits for every group.
    waits_for_runtime_counts: bool = False
    # A reduction accumulates in whole bytes, and a bitwise one reads integers too (src/op/reduce.cc).
    checks_reduction_dtypes: bool = False
    # The two tiles of an atomic have the same extents, not only as many (src/backend/common/op/atomic_simt.h).
    checks_atomic_extents: bool = False
    # An atomic keeps its tensor's type, where int64 became unsigned and nvcc refused it (tl_templates/cuda/atomic.h).
    keeps_atomic_types: bool = False
    # A maximum or minimum in e4m3 starts at a number, where it was an infinity that nvcc refused.
    has_finite_e4m3_identity: bool = False
    # asin, log1p, atan2 and the like take 16-bit floats, and popcount any integer (intrin_rule_cuda.cc).
    has_more_intrinsics: bool = False
    # Ascend's estimate charges a copy from L1 to L0 for whole fractals, not for the tile's own bytes.
    charges_l0_padding: bool = False
    # On Ascend, a load and the fills that pad its tile are one task, not several (insert_oob_padding.cc).
    pads_within_the_load: bool = False


# Each release is written as its differences from the one before.
_0_1_15 = Version("0.1.15")
_0_1_16 = replace(
    _0_1_15,
    name="0.1.16",
    shortens_mma_k=False,
    checks_ampere_dtypes=True,
    crashes_on_runtime_trip_count=False,
    declines_inside_while=True,
    keeps_prelude_nested=True,
    narrows_producer=True,
    loses_peeled_lets=False,
    plans_through_indices=True,
    sizes_for_deepest_pipeline=True,
    fails_on_column_reduction=False,
    reduces_to_same_rank=True,
    charges_l0_padding=True,
    pads_within_the_load=True,
    stmatrix_into_slices=True,
    has_more_intrinsics=True,
    converts_coalesced_width=True,
    vectorizes_from_any_start=True,
    checks_fill_end=True,
    waits_for_runtime_counts=True,
    checks_negative_indices=True,
    checks_reduction_dtypes=True,
    checks_atomic_extents=True,
    keeps_atomic_types=True,
    has_finite_e4m3_identity=True,
)
VERSIONS = (_0_1_15, _0_1_16)
DEFAULT_VERSION = VERSIONS[0]
VERSION_CHOICES = " or ".join(each.name + " (the default)" * (each is DEFAULT_VERSION) for each in VERSIONS)


def get_version(name: "str | Version") -> Version:
    """The release called `name`: "0.1.15", "v0.1.16" or "0.1.16+cuda"."""
    if isinstance(name, Version):
        return name
    release = str(name).strip().removeprefix("v").partition("+")[0]
    for version in VERSIONS:
        if version.name == release:
            return version
    raise unknown_name("TileLang version", name, [version.name for version in VERSIONS])
