"""Lower a kernel file under tests/oracle/kernels with the installed TileLang, as far as CUDA source."""

import importlib.util
import logging
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import tilelang
from tilelang import tvm
from tilelang.jit.abi import prepare_tvm_ffi_callee_allocated_outputs
from tilelang.tileop.gemm import Gemm
from tilelang.transform.pass_config import normalize_pass_configs

from tilemodel.api.examples import EXAMPLES

ORACLE = Path(__file__).parents[1]
GEMMS = {"mma": r"tl::(sm120_)?mma_sync", "wgmma": r"tl::wgmma_[sr]s", "tcgen05": r"tl::tcgen05mma"}
TRANSFERS = {"BulkLoad": r"tl::tma_load[<(]", "BulkStore": r"tl::tma_store[<(]", "CPAsync": r"tl::cp_async_gs"}


_EXAMPLE_FILES = tempfile.TemporaryDirectory()


def path_of(file):
    """`file` is relative to tests/oracle, or an example, which is written out since TileLang reads a kernel's file."""
    if file not in EXAMPLES:
        return ORACLE / file
    path = Path(_EXAMPLE_FILES.name, f"{file.removeprefix('example:')}.py")
    path.write_text(EXAMPLES[file], encoding="utf-8")
    return path


def load(path, name):
    """Import `path` afresh, beside its sibling modules, and return its jit function `name`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    with mock.patch.object(sys, "path", [str(path.parent), *sys.path]):
        spec.loader.exec_module(module)
    function = getattr(module, name)
    return getattr(function, "jit_impl", function)


@contextmanager
def traced(case):
    """Give a call that lowers the case's kernel. An error in tracing is a mistake in the case, and is not caught."""
    logging.disable(logging.CRITICAL)
    target = tvm.target.Target({"kind": "cuda", "arch": case["target"]})
    jit = load(path_of(case["file"]), case["function"])
    with target:
        func = jit.get_tir(**case["args"])
    func, _ = prepare_tvm_ffi_callee_allocated_outputs(func, jit.out_idx, supports_callee_allocated_outputs=True)
    config = dict(func.attrs.get("tilelang_pass_configs", {})) | (jit.pass_configs or {})
    with tvm.transform.PassContext(opt_level=3, config=normalize_pass_configs(config)), target:
        yield lambda: tilelang.lower(func, target=target)


def refusal(error):
    text = re.sub(r"(?:/[\w.-]+){2,}(?::\d+)?", "", f"{type(error).__name__}: {error}")
    return {"status": "refused", "error": " ".join(text.split())[:120]}


def found(patterns, source):
    return {name for name, pattern in patterns.items() if re.search(pattern, source)}


def observe(case):
    # The fma fallback leaves no named call in the source, so note what the compiler selects.
    selected, select = set(), Gemm._select_gemm_instruction

    def watch(*args):
        key = select(*args)
        selected.add(key.removeprefix("cuda."))
        return key

    with traced(case) as lower, mock.patch.object(Gemm, "_select_gemm_instruction", watch):
        try:
            artifact = lower()
        except Exception as error:  # the compiler refuses with many exception types
            return refusal(error)
    (kernel,) = artifact.device_mod.functions.values()
    x, y, z = (int(kernel.attrs["thread_extent"].get(f"threadIdx.{axis}", 1)) for axis in "xyz")
    return {
        "status": "ok",
        "dynamic_shared_bytes": int(kernel.attrs.get("dyn_shared_memory_buf", 0)),
        "launch_threads": x * y * z,
        "gemm": sorted(found(GEMMS, artifact.kernel_source) | (selected & {"fma"})),
        "transfers": sorted(found(TRANSFERS, artifact.kernel_source)),
    }
