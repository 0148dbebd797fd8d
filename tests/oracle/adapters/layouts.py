from tests.oracle.adapters.kernels import ORACLE
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target
from tilemodel.hardware.versions import get_version
from tilemodel.ir.index_map import element_count


def probes(elements):
    """The flat indices at which a layout is read: the last, and a scatter that sets every digit many times over."""
    return [elements - 1, *(n * n * 7919 // 3 % elements for n in range(1, 12))]


def read(buffer, layout):
    if layout is None or layout.offset is None:
        return None
    elements = probes(element_count(buffer.shape))
    found = {"size": layout.size, "offsets": [*map(layout.offset_of, elements)]}
    if not buffer.is_shared:
        found["threads"] = [[min(held), max(held), len(held)] for held in map(layout.threads_of, elements)]
    return found


def predict(case):
    path, target = ORACLE / case["file"], get_target(case["target"])
    (kernel,) = SourceFile(path.read_text(), path).read(case["function"], case["args"], AssumedDevice(target)).kernels
    lowered = lower(kernel, target, get_version(case.get("tilelang", "0.1.15")))
    if lowered.status != "ok":
        return {"status": lowered.status}
    buffers = [buffer for buffer in kernel.buffers if buffer.is_shared or buffer in lowered.fragments.layouts]
    found = {f"layout of {buffer.name}": read(buffer, lowered.layout_of(buffer)) for buffer in buffers}
    return {"status": "unknown" if None in found.values() else "ok", **found}
