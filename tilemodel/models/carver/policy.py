"""Which of carver's two policies a problem gets: TensorCorePolicy or DefaultPolicy."""

from collections.abc import Iterator

from tilemodel.core.reasons import Check
from tilemodel.models.carver.cost import MMA_SIDE, Costing
from tilemodel.models.carver.loops import find_loops
from tilemodel.models.carver.problem import Machine, Problem

_VOLTA = {("float16", "float16"), ("float16", "float32")}
_AMPERE = _VOLTA | {("bfloat16", "float32"), ("int8", "int32")}
_ADA = _AMPERE | {("float8_e4m3", "float32"), ("float8_e5m2", "float32")}
# The (input, accumulator) pairs that get tensor cores, by compute capability (arch/cuda.py:87-124).
_TENSOR_CORE_DTYPES = {range(70, 80): _VOLTA, range(80, 89): _AMPERE | {("int4", "int32")}, range(89, 91): _ADA}
_PIPELINED_SMS = (80, 90)  # two stages and asynchronous copies on exactly these (matmul_analysis.py:566-578)
INT32_LIMIT = 2**31


def tensor_core_dtypes(sm: int) -> set[tuple[str, str]]:
    """Empty where carver does not know the architecture."""
    return next((pairs for sms, pairs in _TENSOR_CORE_DTYPES.items() if sm in sms), set())


def _tensor_core_checks(problem: Problem, machine: Machine, policy: str) -> Iterator[Check]:
    yield Check("the policy is auto", policy == "auto", "utils.py:56")
    yield Check("the operator is a matrix product", problem.is_product, "matmul_analysis.py:530")
    pairs = tensor_core_dtypes(machine.target.sm)
    yield Check(f"the GPU (sm_{machine.target.sm}) is one of sm_70 to sm_90", bool(pairs), "arch/cuda.py:124")
    pair = (problem.dtype.name, problem.accum_dtype.name)
    yield Check(f"the dtypes ({pair[0]} into {pair[1]}) are in its table", pair in pairs, "arch/cuda.py:87-122")
    yield Check("every size fits a 32-bit index", max(problem.shape) < INT32_LIMIT, "matmul_analysis.py:652")
    m, n, k = problem.shape
    yield Check(f"M and N are at least {MMA_SIDE}", min(m, n) >= MMA_SIDE, "matmul_analysis.py:659")
    least_k = MMA_SIDE if problem.dtype.bits == 16 else 2 * MMA_SIDE
    yield Check(f"K is at least {least_k}", k >= least_k, "matmul_analysis.py:660")


def choose_policy(problem: Problem, machine: Machine, policy: str) -> tuple[Costing, tuple[Check, ...]]:
    """How carver will cost tiles, and the conditions for tensor cores up to the first that fails."""
    checks = []
    for check in _tensor_core_checks(problem, machine, policy):
        checks.append(check)
        if not check.holds:
            break
    use_tc = checks[-1].holds
    stages = 2 if use_tc and machine.target.sm in _PIPELINED_SMS else 1
    return Costing(problem, find_loops(problem), machine, use_tc, stages), tuple(checks)
