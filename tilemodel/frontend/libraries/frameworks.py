"""tilelang, tvm and torch, as they would answer on the device that the kernel is explained for."""

from __future__ import annotations

from typing import Any, NamedTuple

from tilemodel.frontend.failures import guarded
from tilemodel.frontend.language import ASCEND, CUDA, decorators, layouts
from tilemodel.frontend.language.dtypes import DTYPE_CLASS, TORCH_TYPES, TorchType, convert, dtype_name
from tilemodel.frontend.language.intrinsics import spreading
from tilemodel.frontend.libraries.standard import silent, unchanged
from tilemodel.frontend.python.attributes import get_item
from tilemodel.frontend.python.classes import BuiltinClass
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, known
from tilemodel.hardware import Gpu, Target, list_devices
from tilemodel.ir.buffers import Buffer, Load, Region, element_bits
from tilemodel.ir.expressions import Var

# PassConfigKey.TL_NAME is "tl.name", but for these.
_IRREGULAR_PASS_CONFIGS = {
    "TL_SIMPLIFY": "tl.Simplify",
    "TL_SIMPLIFY_ENABLE_LET_INLINE": "enable_simplify_let_inline",
    "TL_DISABLE_SAFE_MEMORY_ACCESS": "tl.disable_safe_memory_legalize",
    "TL_DUMP_IR_DIR": "tl.dump_ir_path",
}
# Every path through these packages leads to the same flat namespace.
_TILELANG_PACKAGES = """
transform pass_config autotuner carver arch driver cuda_driver layout swizzle intrinsics mma_layout tileop base utils
target contrib nvcc cuda engine primitives
"""
_UNNAMED = Opaque("the file asks about the GPU, so name one with --device")
_LARGEST = {"float16": 65504.0, "float32": 3.4028234663852886e38, "bfloat16": 3.3895313892515355e38}
_LARGEST |= {"float8_e4m3fn": 448.0, "float8_e4m3fnuz": 240.0, "float8_e5m2": 57344.0}


class AssumedDevice(NamedTuple):
    """What the file's own questions about the GPU are answered from."""

    target: Target
    gpu: Gpu | None = None

    def sms(self, *_: Any) -> Any:
        """With only a target, a catalogue card that has it stands in."""
        cards = (
            [self.gpu] if self.gpu else [card for card in list_devices().devices if card.target.sm == self.target.sm]
        )
        return next((card.sms for card in cards if isinstance(card, Gpu)), _UNNAMED)


def _pass_config_key(name: str) -> Any:
    prefix, _, rest = name.lower().partition("_")
    return f"{prefix.replace('tir', 'tirx')}.{rest}" if prefix in ("tl", "tir") else MISSING


def _constantly(value: Any) -> Any:
    return lambda *args, **keywords: value


def _float_limits(dtype: Any) -> Namespace:
    name = dtype_name(dtype)
    limits = {"max": _LARGEST[name], "min": -_LARGEST[name]} if name in _LARGEST else {}
    return Namespace("torch.finfo", {"bits": element_bits(name), **limits})


def _integer_limits(dtype: Any) -> Namespace:
    limits = {name: CUDA.members[f"{name}_value"](dtype) for name in ("min", "max")}
    return Namespace("torch.iinfo", {"bits": element_bits(dtype_name(dtype)), **limits})


def _sparse_elements_per_word(a_dtype: Any, meta_dtype: Any) -> int:
    """Four bits of metadata describe a group of four elements, or of two 32-bit ones."""
    return element_bits(dtype_name(meta_dtype)) // 4 * (2 if dtype_name(a_dtype) == "float32" else 4)


def _tvm() -> Namespace:
    tir = Namespace("tvm.tirx", {}, CUDA.find)
    tir.members |= {
        "const": lambda value, dtype="int32": convert(value, dtype) if dtype != "int32" else value,
        "Var": BuiltinClass("Var", CUDA.members["dynamic"], Var),
        "IntImm": BuiltinClass("IntImm", CUDA.members["IntImm"], int),
        "Buffer": BuiltinClass("Buffer", known, Buffer),
        "BufferLoad": BuiltinClass("BufferLoad", known, Load),
        "BufferRegion": BuiltinClass("BufferRegion", known, Region),
        "indexdiv": CUDA.members["floordiv"],
        "indexmod": CUDA.members["floormod"],
        "op": tir,
    }
    tvm = Namespace("tvm", {"DataType": DTYPE_CLASS, "tir": tir, "tirx": tir})
    tvm.members |= {"runtime": tvm, "te": Namespace("tvm.te", {"var": CUDA.members["dynamic"]})}
    return tvm


def frameworks(assumed: AssumedDevice) -> dict[str, Namespace]:
    sm = assumed.target.sm
    capability: Any = divmod(sm, 10) if sm else _UNNAMED
    shared_bytes: Any = assumed.target.smem_per_block_bytes or _UNNAMED
    name: Any = f"NVIDIA {assumed.gpu.name}" if assumed.gpu else _UNNAMED
    properties = {
        "major": sm // 10 or _UNNAMED,
        "minor": sm % 10 if sm else _UNNAMED,
        "shared_memory_per_block_optin": shared_bytes,
        "shared_memory_per_multiprocessor": assumed.target.smem_per_sm_bytes or _UNNAMED,
        "name": name,
        "warp_size": 32,
    }
    cuda = {
        "is_available": _constantly(True),
        "get_device_name": _constantly(name),
        "current_device": _constantly(0),
        "get_device_capability": _constantly(capability),
        "get_device_properties": lambda *_: Namespace(
            "properties", properties | {"multi_processor_count": assumed.sms()}
        ),
    }
    torch = {
        **TORCH_TYPES,
        "dtype": BuiltinClass("dtype", known, TorchType),
        "finfo": spreading(_float_limits),
        "iinfo": spreading(_integer_limits),
        "cuda": Namespace("torch.cuda", cuda),
        "version": Namespace("torch.version", {"hip": None}),
    }
    tvm = _tvm()
    tilelang = Namespace("tilelang", {})
    tilelang.members |= {
        **dict.fromkeys(_TILELANG_PACKAGES.split(), tilelang),
        **{name: value for name, value in layouts.NAMES.items() if name.startswith(("make_", "Layout", "Fragment"))},
        "language": CUDA,
        "ascend": Namespace("tilelang.ascend", {"language": ASCEND}),
        "tvm": tvm,
        "jit": decorators.jit,
        "lazy_jit": decorators.jit,
        "autotune": decorators.autotune,
        "compile": decorators.compile_kernel,
        "simplify_prim_func": unchanged,
        "PassConfigKey": Namespace("PassConfigKey", dict(_IRREGULAR_PASS_CONFIGS), _pass_config_key),
        "GemmWarpPolicy": CUDA.members["GemmWarpPolicy"],
        "DataType": DTYPE_CLASS,
        "dtypes": CUDA,
        "cdiv": CUDA.members["ceildiv"],
        "next_power_of_2": spreading(guarded(lambda x: 1 << (x - 1).bit_length())),
        "map_torch_type": lambda dtype: get_item(TORCH_TYPES, dtype_name(dtype)),
        "determine_fp8_type": CUDA.members["determine_fp8_type"],
        "get_e_factor": spreading(_sparse_elements_per_word),
        "get_num_sms": assumed.sms,
        "get_max_dynamic_shared_size_bytes": _constantly(shared_bytes),
        "get_target_compute_version": _constantly(f"{sm // 10}.{sm % 10}" if sm else _UNNAMED),
        "parse_compute_version": spreading(guarded(lambda text: tuple(map(int, text.split(".")[:2])))),
        **dict.fromkeys(("disable_cache", "enable_cache", "set_log_level"), silent),
    }
    tilelang.members["math"] = tilelang
    return {"tilelang": tilelang, "tvm": tvm, "torch": Namespace("torch", torch)}
