"""AnnotateWarpGroupRegAlloc: the registers that one computing thread may have (annotate_warp_group_reg_alloc.cc)."""

from dataclasses import replace

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.threads import WARP_GROUP_THREADS
from tilemodel.hardware.targets import MAX_REGISTERS_PER_THREAD
from tilemodel.ir.statements import Call

# What the consumers get from a producer that only issues TMA, by the warp groups of each.
_CONSUMER_REGISTERS = {(1, 0): 240, (1, 1): 240, (1, 2): 240, (1, 3): 160, (2, 2): 224}
_REGISTER_REQUESTS = ("set_max_nreg", "annotate_consumer_reg_alloc")


def allot_registers(lowered: LoweredKernel) -> LoweredKernel:
    calls = lowered.every(Call)
    asked = [call.args[0] for call in calls if call.name in _REGISTER_REQUESTS and call.args]
    limit = min(MAX_REGISTERS_PER_THREAD, lowered.target.registers_per_sm // lowered.launch_threads)
    if asked and all(isinstance(count, int) for count in asked):
        limit = max(*asked, limit)
    elif lowered.producer.only_issues_tma and not any(call.name == "no_set_max_nreg" for call in calls):
        groups = lowered.producer.threads // WARP_GROUP_THREADS, lowered.kernel.threads // WARP_GROUP_THREADS
        limit = _CONSUMER_REGISTERS.get(groups, limit)
    return replace(lowered, register_limit=limit)
