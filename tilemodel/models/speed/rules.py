"""The time of a tiled GEMM, from its work and twelve constants.

It uses only arithmetic, so the fit runs this same code on whole arrays. It leaves out L2 misses that come from the
order of the blocks, split-K, and clocks that fall with power.
"""

from typing import NamedTuple

from tilemodel.tuning.work import Work


class Constants(NamedTuple):
    """What is fitted to a GPU's timings. Rates are of one SM."""

    l2_bytes_per_ns: float  # loading tiles from L2
    row_overhead_bytes: float  # what starting each row of a tile costs, as bytes
    shared_bytes_per_ns: float  # writing and reading shared memory
    load_latency_ns: float  # from asking for a tile to having it
    narrow_load_warp_ns: float  # of the SM's time, for a warp's load of under 16 bytes a thread
    narrow_load_thread_ns: float  # of the thread's own time, for the same
    spill_ns: float  # for each spilled register, in each step
    prologue_ns: float  # starting a block
    epilogue_ns: float  # for each accumulator of a thread
    store_bytes_per_ns: float  # writing C
    launch_ns: float  # starting the kernel
    overlap_exponent: float  # 1 if a step's costs add up; infinite if all hide behind the largest


STEP_COSTS = ("tensor cores", "L2", "shared memory", "latency", "issue")


def step_costs_ns(work: Work, constants: Constants) -> tuple[float, ...]:
    """What a step would take if each of STEP_COSTS were the only one. Resident blocks share the first three."""
    l2_bytes = work.loaded_bytes + constants.row_overhead_bytes * work.loaded_rows
    narrow_ns = constants.narrow_load_warp_ns * work.narrow_loads * work.warps
    issue_ns = constants.narrow_load_thread_ns * work.narrow_loads + constants.spill_ns * work.spilled_registers
    return (
        work.resident * work.tensor_ns,
        work.resident * l2_bytes / constants.l2_bytes_per_ns,
        work.resident * (work.shared_bytes / constants.shared_bytes_per_ns + narrow_ns),
        (constants.load_latency_ns + issue_ns) / work.steps_in_flight,
        issue_ns,
    )


def ends_ns(work: Work, constants: Constants) -> float:
    """What a wave takes before its first step and after its last."""
    store_ns = work.resident * work.stored_bytes / constants.store_bytes_per_ns
    return constants.prologue_ns + constants.epilogue_ns * work.accumulators + store_ns


def time_us(work: Work, constants: Constants) -> float:
    """Costs that overlap are joined by a soft maximum: near the largest, and above it when others come close."""
    power = constants.overlap_exponent
    tensor, l2, shared, latency, issue = step_costs_ns(work, constants)
    step_ns = (tensor**power + l2**power + shared**power + latency**power + issue**power) ** (1 / power)
    sm_ns = work.waves * (work.steps * step_ns + ends_ns(work, constants))
    total_ns: float = constants.launch_ns + (sm_ns**2 + work.dram_ns**2) ** 0.5
    return total_ns / 1000


def costs_us(work: Work, constants: Constants) -> dict[str, float]:
    """What the whole GEMM would take if each cost were the only one. They overlap, so the time is not their sum."""
    steps = zip(STEP_COSTS, step_costs_ns(work, constants), strict=True)
    costs_ns = {name: work.waves * work.steps * step_ns for name, step_ns in steps}
    costs_ns["prologue and epilogue"] = work.waves * ends_ns(work, constants)
    costs_ns["DRAM"] = work.dram_ns
    costs_ns["launch"] = constants.launch_ns
    return {name: cost_ns / 1000 for name, cost_ns in costs_ns.items()}
