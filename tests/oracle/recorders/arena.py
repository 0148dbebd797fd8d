"""Where the compiler puts shared buffers whose lifetimes overlap in every way, so that gaps open between them.

A case lists each buffer as [name, bytes, first step, last step].
"""

import re
import tempfile
from pathlib import Path

from tests.oracle.adapters.arena import source_of
from tests.oracle.recorders import kernel_files
from tests.oracle.recorders.compiler import kernel_body, launch

# The smallest kernels that tell one packing rule from the next, which the footprint chapter shows.
FIXED = (
    {"buffers": [["a", 1024, 0, 1], ["b", 1024, 1, 2], ["c", 2048, 2, 2]]},
    {"buffers": [["a", 3072, 0, 0], ["b", 2048, 0, 1], ["c", 1024, 0, 0], ["d", 1024, 1, 1]]},
)


def sample(rng):
    count = rng.choice((3, 4, 4, 5, 5, 6, 6, 7, 7, 8))
    buffers = []
    for name in "abcdefgh"[:count]:
        first = rng.randrange(3)
        buffers.append([name, 1024 * rng.randint(1, 8), first, first + rng.choice((0, 0, 1, 2))])
    return {"buffers": buffers}


def observe(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arena.py")
        path.write_text(source_of(case))
        with kernel_files.traced({"file": path, "function": "arena", "args": {}, "target": "sm_90a"}) as lower:
            artifact = lower()
    offsets = re.findall(r"void\* (\w+) = .*buf_dyn_shmem \+ (\d+)", kernel_body(artifact))
    return {
        "dynamic_shared_bytes": launch(artifact)["dynamic_shared_bytes"],
        "offsets": {name: int(at) for name, at in offsets},
    }
