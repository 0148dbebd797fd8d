"""The time of a kernel, from its work, twelve fitted constants and two fixed ones.

It uses only arithmetic, so the fit runs this same code on whole arrays. It leaves out clocks that fall with power.
"""

from collections import defaultdict
from typing import NamedTuple

from tilemodel.models.occupancy import SM_QUARTERS
from tilemodel.models.speed.work import Demand, Step, Work

# Some tens of clocks each. Timings of GEMMs cannot tell them apart, since a step has about one of each.
BARRIER_NS = 20
DRAIN_NS = 40


class Constants(NamedTuple):
    """What is fitted to a GPU's timings. Rates are of one SM."""

    l2_bytes_per_ns: float  # loading from L2
    row_overhead_bytes: float  # what each request for a row of a tile costs, as bytes
    shared_bytes_per_ns: float  # writing and reading shared memory
    load_latency_ns: float  # from asking for a tile to having it
    narrow_load_warp_ns: float  # of the SM's time, for a warp's load of under 16 bytes a thread
    narrow_load_thread_ns: float  # of the thread's own time, for the same
    spill_ns: float  # for each spilled register, in each step
    prologue_ns: float  # starting a block
    epilogue_ns: float  # for each accumulator of a thread
    store_bytes_per_ns: float  # writing to L2
    launch_ns: float  # starting the kernel
    overlap_exponent: float  # 1 if the units' times add up; infinite if all hide behind the largest


UNITS = ("tensor cores", "L2", "shared memory", "arithmetic", "special functions")


def unit_costs_ns(demand: Demand, warps: float, constants: Constants) -> tuple[float, ...]:
    """How long one block keeps each of the SM's UNITS busy."""
    loaded_bytes = demand.loaded_bytes + constants.row_overhead_bytes * demand.loaded_rows
    narrow_ns = constants.narrow_load_warp_ns * demand.narrow_loads * warps
    return (
        demand.tensor_ns,
        loaded_bytes / constants.l2_bytes_per_ns + demand.stored_bytes / constants.store_bytes_per_ns,
        demand.shared_bytes / constants.shared_bytes_per_ns + narrow_ns,
        demand.arithmetic_ns,
        demand.special_ns,
    )


def exposed(wait_ns: float, cover_ns: float) -> float:
    """What is left of a wait when there is other work to do meanwhile: all of it with none, and little with plenty."""
    left_ns: float = (wait_ns * wait_ns + cover_ns * cover_ns) ** 0.5 - cover_ns
    return left_ns


def _positive(value: float) -> float:
    return (value + abs(value)) / 2


def _issue_ns(step: Step, constants: Constants) -> float:
    return constants.narrow_load_thread_ns * step.demand.narrow_loads + constants.spill_ns * step.spilled_registers


def step_ns(step: Step, work: Work, constants: Constants) -> tuple[float, float]:
    """How long one block's step keeps the SM busy, and for how much longer it idles if the block is alone.

    Units work side by side, so their times are joined by a soft maximum: near the largest, and above it when others
    come close. But a warp does one thing after another, and it cannot start on a tile before that has arrived.
    """
    demand, power = step.demand, constants.overlap_exponent
    tensor, l2, shared, arithmetic, special = unit_costs_ns(demand, work.warps, constants)
    fed = tensor**power + shared**power
    computing = fed + arithmetic**power + special**power
    busy_ns = (computing + l2**power) ** (1 / power)

    slowdown = _positive(SM_QUARTERS / work.warps - 1)  # a warp has only its own quarter's units
    in_turn_ns = arithmetic + special + slowdown * (tensor + arithmetic + special)
    in_turn_ns += _issue_ns(step, constants) + DRAIN_NS * demand.drains
    other_teams_ns = computing ** (1 / power) * (1 - 1 / work.teams)
    own_ns = fed ** (1 / power) + exposed(in_turn_ns, other_teams_ns) + BARRIER_NS * demand.barriers

    # A version of a tile is loaded, then held, then loaded again. The other versions' steps cover its load.
    is_ahead, is_behind = step.versions > 0, step.versions <= 0
    ahead_ns = exposed(constants.load_latency_ns + l2, _positive(step.versions - step.held) * own_ns)
    wait_ns = is_ahead * ahead_ns / (step.versions + is_behind) + is_behind * l2
    return busy_ns, _positive(own_ns + wait_ns + demand.waits * constants.load_latency_ns - busy_ns)


def ends_ns(work: Work, constants: Constants) -> float:
    """What a block takes to start and to finish."""
    return constants.prologue_ns + constants.epilogue_ns * work.accumulators


def time_us(work: Work, constants: Constants) -> float:
    """Resident blocks take turns at the SM's units, and each one's work covers the others' idle time."""
    others, block_ns, idle_ns, longest_ns = work.resident - 1, 0.0, 0.0, 0.0
    for step in work.steps:
        busy_ns, alone_ns = step_ns(step, work, constants)
        block_ns += step.trips * busy_ns
        idle_ns += step.trips * exposed(alone_ns, others * busy_ns)
        longest_ns += (step.most_trips - step.trips) * (busy_ns + alone_ns)  # the longest block finishes alone
    first_ns = ends_ns(work, constants)  # nothing covers those of the first wave, whose blocks start together
    sm_ns = work.waves * (work.resident * block_ns + idle_ns) + longest_ns
    sm_ns += first_ns + (work.waves - 1) * exposed(first_ns, others * block_ns)
    total_ns: float = constants.launch_ns + (sm_ns**2 + work.dram_ns**2) ** 0.5
    return total_ns / 1000


def step_costs_us(step: Step, work: Work, constants: Constants) -> dict[str, float]:
    """What all trips of a step would take on the busiest SM, if each cost were the only one."""
    demand = step.demand
    units = zip(UNITS, unit_costs_ns(demand, work.warps, constants), strict=True)
    costs_ns = {name: work.resident * cost_ns for name, cost_ns in units}
    costs_ns["latency"] = constants.load_latency_ns * (demand.waits + (1 / step.versions if step.versions else 0))
    costs_ns["issue"] = _issue_ns(step, constants)
    costs_ns["barriers"] = BARRIER_NS * demand.barriers + DRAIN_NS * demand.drains
    return {name: work.waves * step.trips * cost_ns / 1000 for name, cost_ns in costs_ns.items()}


def costs_us(work: Work, constants: Constants) -> dict[str, float]:
    """What the kernel would take if each cost were the only one. They overlap, so the time is not their sum."""
    costs: dict[str, float] = defaultdict(float)
    for step in work.steps:
        for name, cost_us in step_costs_us(step, work, constants).items():
            costs[name] += cost_us
    costs["prologue and epilogue"] = work.waves * ends_ns(work, constants) / 1000
    return {**costs, "DRAM": work.dram_ns / 1000, "launch": constants.launch_ns / 1000}
