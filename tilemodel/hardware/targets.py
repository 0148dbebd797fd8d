"""The one table of compilation targets, with the limits that every GPU of a compute capability shares."""

import re
from dataclasses import dataclass, replace
from typing import Literal, overload

from tilemodel.core.report import Named
from tilemodel.core.sizes import KIB

WARP_THREADS = 32
WARP_GROUP_THREADS = 128
REGISTER_BITS = 32
VECTOR_BYTES = 16  # the most that a thread moves at once, but for 256-bit vectors in global memory
VECTOR_BITS = 8 * VECTOR_BYTES
MAX_THREADS_PER_BLOCK = 1024
MAX_REGISTERS_PER_THREAD = 255
STATIC_SMEM_PER_BLOCK_BYTES = 48 * KIB  # what a block may use without opting in to more
LIMITS_SOURCE = "NVIDIA/cccl@004ad198 libcudacxx/include/cuda/__device/arch_traits.h"


@dataclass(frozen=True, slots=True)
class Feature:
    """What some compute capabilities have. Read from a target, it is whether that target has it."""

    name: str
    first_sm: int
    last_sm: int = 999

    @overload
    def __get__(self, target: None, owner: type) -> "Feature": ...
    @overload
    def __get__(self, target: "Target", owner: type) -> bool: ...
    def __get__(self, target: "Target | None", owner: type) -> "Feature | bool":
        return self if target is None else self.is_on(target)

    def is_on(self, target: "Target") -> bool:
        return self.first_sm <= target.sm <= self.last_sm


@dataclass(frozen=True, slots=True)
class Target(Named):
    """What TileLang compiles for. `sm` is the compute capability times ten; it and the limits are 0 on Ascend.

    Code asks what a target has, not what number it is. The ranges are the compiler's (src/cuda/target_utils.cc).
    """

    name: str
    kind: Literal["cuda", "ascend"]
    sm: int = 0
    smem_per_sm_bytes: int = 0
    smem_per_block_bytes: int = 0
    max_threads_per_sm: int = 0
    max_blocks_per_sm: int = 0
    registers_per_sm: int = 0

    is_volta = Feature("Volta's mma", 70, 74)
    is_turing = Feature("Turing's mma", 75, 79)
    is_ampere = Feature("Ampere's mma", 80, 89)
    has_ldmatrix = Feature("ldmatrix", 75)
    has_cp_async = Feature("cp.async", 80)
    has_named_barriers = Feature("barriers for a part of a block", 80)
    has_fine_smem_grain = Feature("shared memory in units of 128 bytes", 80)
    has_fp8_mma = Feature("mma for 8-bit floats", 89)
    has_stmatrix = Feature("stmatrix", 90)
    has_tma = Feature("TMA", 90)
    has_mbarrier = Feature("hardware barriers", 90)
    has_vector_atomics = Feature("atomics on four floats", 90)
    has_dependent_launch = Feature("programmatic dependent launch", 90)
    has_wgmma = Feature("wgmma", 90, 99)
    has_tma_im2col = Feature("im2col by TMA", 90, 99)
    has_tmem = Feature("tensor memory", 100, 110)
    has_byte_stmatrix = Feature("stmatrix for 8-bit elements", 100)
    has_bulk_clear = Feature("st.bulk", 100)
    has_256_bit_vectors = Feature("256-bit loads and stores", 100)
    has_scaled_mma = Feature("block-scaled mma", 120, 129)

    @property
    def reserved_smem_per_block_bytes(self) -> int:
        return _reserved_smem_bytes(self.sm)


def _reserved_smem_bytes(sm: int) -> int:
    """From Ampere on, CUDA keeps 1 KiB of each block's shared memory for itself."""
    return KIB if sm >= 80 else 0


# sm: shared memory in KiB, threads and blocks, each per SM. From LIMITS_SOURCE.
_LIMITS_PER_SM = {
    70: (96, 2048, 32),
    75: (64, 1024, 16),
    80: (164, 2048, 32),
    86: (100, 1536, 16),
    87: (164, 1536, 16),
    88: (100, 1536, 16),
    89: (100, 1536, 24),
    90: (228, 2048, 32),
    100: (228, 2048, 32),
    101: (228, 1536, 24),  # CUDA 12's name for sm_110
    103: (228, 2048, 32),
    110: (228, 1536, 24),
    120: (100, 1536, 24),
    121: (100, 1536, 24),
}
_FIRST_SM_WITH_SUFFIX = {"": 70, "a": 90, "f": 100}

ASCEND = Target("ascend", "ascend")
CUDA_TARGETS = {
    f"sm_{sm}{suffix}": Target(
        f"sm_{sm}{suffix}", "cuda", sm, kib * KIB, kib * KIB - _reserved_smem_bytes(sm), threads, blocks, 65536
    )
    for sm, (kib, threads, blocks) in _LIMITS_PER_SM.items()
    for suffix, first_sm in _FIRST_SM_WITH_SUFFIX.items()
    if sm >= first_sm
}

_CUDA_SPELLING = r"(?:cuda\s*-{1,2}arch[= ]\s*)?(?:sm|cc|compute)?[\s_-]*(\d{1,2})[._]?(\d)([af]?)"


def find_cuda_target(spelling: str) -> Target | None:
    """The target that "sm_90a", "SM120", "SM 12.0", "9.0" or "cuda -arch=sm_90" names, if there is one."""
    match = re.fullmatch(_CUDA_SPELLING, spelling.strip().casefold())
    return CUDA_TARGETS.get(f"sm_{match[1]}{match[2]}{match[3]}") if match else None


def native_target(target: Target, **limits: int) -> Target:
    """What TileLang picks on such a card: from Hopper on, the "a" form with its own instructions."""
    return replace(CUDA_TARGETS.get(f"sm_{target.sm}a", target), **limits)  # type: ignore[arg-type]
