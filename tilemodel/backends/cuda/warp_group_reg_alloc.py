"""AnnotateWarpGroupRegAlloc: the registers that one computing thread may have (annotate_warp_group_reg_alloc.cc)."""

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import WARP_GROUP_THREADS
from tilemodel.ir.statements import Call
from tilemodel.models.occupancy import most_registers

# What the consumers get from a producer that only issues TMA, by the warp groups of each.
CONSUMER_REGISTERS = {(1, 0): 240, (1, 1): 240, (1, 2): 240, (1, 3): 160, (2, 2): 224}
_REGISTER_REQUESTS = ("set_max_nreg", "annotate_consumer_reg_alloc")


def allot_registers(lowered: LoweredKernel) -> LoweredKernel:
    calls = lowered.every(Call)
    asked = [call.args[0] for call in calls if call.name in _REGISTER_REQUESTS and call.args]
    limit = most_registers(lowered.target, lowered.launch_threads)
    if asked and all(isinstance(count, int) for count in asked):
        return lowered._replace(register_limit=max(*asked, limit), trades_registers=True)
    if lowered.producer.only_issues_tma and not any(call.name == "no_set_max_nreg" for call in calls):
        groups = lowered.producer.threads // WARP_GROUP_THREADS, lowered.kernel.threads // WARP_GROUP_THREADS
        if groups in CONSUMER_REGISTERS:
            return lowered._replace(register_limit=CONSUMER_REGISTERS[groups], trades_registers=True)
    return lowered._replace(register_limit=limit)
