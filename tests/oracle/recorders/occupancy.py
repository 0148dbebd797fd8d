"""Ask NVIDIA's occupancy calculator. It is one header of the CUDA toolkit, and builds with a plain C++ compiler."""

import csv
import ctypes
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
DEVICES = Path(__file__).parents[2] / "hardware" / "devices.csv"
MISSING = None if (INCLUDE / "cuda_occupancy.h").exists() else "set CUDA_HOME to a CUDA toolkit"

WRAPPER = """
#include <cuda_occupancy.h>
extern "C" int blocks_per_sm(int sm, int sm_bytes, int block_bytes, int sm_threads,
                             int threads, int shared_bytes, int registers, int* factors) {
  cudaOccDeviceProp device;
  device.computeMajor = sm / 10;
  device.computeMinor = sm % 10;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = sm_threads;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.numSms = 1;
  device.sharedMemPerBlock = 48 * 1024;
  device.sharedMemPerMultiprocessor = sm_bytes;
  device.sharedMemPerBlockOptin = block_bytes;
  device.reservedSharedMemPerBlock = sm_bytes - block_bytes;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = registers;
  kernel.numBlockBarriers = 1;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = block_bytes;
  cudaOccDeviceState state;
  cudaOccResult result;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared_bytes)) return -1;
  *factors = result.limitingFactors;
  return result.activeBlocksPerMultiprocessor;
}
"""
FACTOR_BITS = {"threads": 1, "registers": 2, "shared memory": 4, "blocks": 8}


@cache
def calculator():
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/occupancy.so"
        command = ["g++", "-shared", "-fPIC", f"-I{INCLUDE}", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=WRAPPER, text=True, check=True)
        return ctypes.CDLL(library)


@cache
def published_figures():
    figures = {}
    with DEVICES.open(newline="") as file:
        for row in csv.DictReader(file):
            figures.setdefault(row["device"], {})[row["figure"]] = row["value"]
    return figures


def sample(rng):
    device = rng.choice(sorted(published_figures()))
    limit_bytes = int(published_figures()[device]["smem_optin_per_block_kib"]) * 1024
    near_a_boundary = (limit_bytes + 1024) // rng.randint(1, 24) - rng.choice([0, 1024]) + rng.randint(-200, 200)
    return {
        "device": device,
        "threads": rng.choice([32, 64, 128, 128, 256, 256, 384, 512, 1024, rng.randint(1, 1100)]),
        "shared_bytes": rng.choice([0, rng.randint(1, 8192), rng.randint(1, limit_bytes), near_a_boundary]),
        "registers": rng.choice([rng.randint(8, 64), rng.randint(8, 255)]),
    }


def observe(case):
    figures, factors = published_figures()[case["device"]], ctypes.c_int()
    blocks = calculator().blocks_per_sm(
        int(figures["compute_capability"].replace(".", "")),
        int(figures["smem_per_sm_kib"]) * 1024,
        int(figures["smem_optin_per_block_kib"]) * 1024,
        int(figures["max_threads_per_sm"]),
        case["threads"],
        case["shared_bytes"],
        case["registers"],
        ctypes.byref(factors),
    )
    if blocks < 0:
        raise RuntimeError(f"the calculator rejects {case}")
    return {
        "blocks_per_sm": blocks,
        "limited_by": sorted(name for name, bit in FACTOR_BITS.items() if factors.value & bit),
    }
