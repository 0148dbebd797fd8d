"""Run the installed TileLang as far as CUDA source, and read what it made. Neither a GPU nor nvcc is needed."""

import logging

import tilelang
from tilelang import tvm

logging.disable(logging.CRITICAL)


def pick(rng, weights):
    """One key of `weights`, drawn in proportion to its value."""
    return rng.choices(list(weights), list(weights.values()))[0]


def lower(func, arch, pass_configs=None):
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    config = {"tl.disable_buffer_init_check": True, **(pass_configs or {})}  # that check only warns
    with tvm.transform.PassContext(opt_level=3, config=config), target:
        return tilelang.lower(func, target=target)


def kernel_body(artifact):
    source = artifact.kernel_source
    return source[source.rindex('extern "C" __global__') :]


def launch(artifact):
    (func,) = artifact.device_mod.functions.values()
    return {
        "launch_threads": int(func.attrs["thread_extent"]["threadIdx.x"]),
        "dynamic_shared_bytes": int(func.attrs.get("dyn_shared_memory_buf", 0)),
    }
