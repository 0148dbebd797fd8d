"""tilelang, tvm and torch, as they would answer on the device that the kernel is explained for."""

from __future__ import annotations

from functools import cache, partial, reduce
from typing import Any, NamedTuple

from tilemodel.frontend.failures import Raised, guarded
from tilemodel.frontend.language import ASCEND, CUDA, decorators, layouts
from tilemodel.frontend.language.calls import Checked
from tilemodel.frontend.language.dtypes import DTYPE_CLASS, TORCH_TYPES, DataType, TorchType, convert, dtype_name
from tilemodel.frontend.language.memory import POINTER
from tilemodel.frontend.libraries import tensors
from tilemodel.frontend.libraries.standard import unchanged
from tilemodel.frontend.python.attributes import get_attribute, get_item
from tilemodel.frontend.python.classes import BuiltinClass, Class
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, known, no_effect, plain, spreading, unread
from tilemodel.frontend.releases import PASS_CONFIG_KEYS, absent, lacking, listed, modules_with, signature
from tilemodel.frontend.run import assume
from tilemodel.hardware import Gpu, Target, list_devices
from tilemodel.hardware.versions import DEFAULT_VERSION, Version
from tilemodel.ir.buffers import Buffer, Load, Region, element_bits
from tilemodel.ir.expressions import Var

_CUDA_DIALECT = ("tilelang.language", "tilelang.cuda.language", "tilelang.dtypes")
_CUDA_RELEASE = "13.0"
_UNNAMED = Opaque("the file asks about the GPU, so name one with --device")
_LARGEST = {"float16": 65504.0, "float32": 3.4028234663852886e38, "bfloat16": 3.3895313892515355e38}
_LARGEST |= {"float8_e4m3fn": 448.0, "float8_e4m3fnuz": 240.0, "float8_e5m2": 57344.0}


@cache
def _stand_in(sm: int) -> Gpu | None:
    """With only a target, a catalogue card that has it stands in."""
    return next((card for card in list_devices().devices if isinstance(card, Gpu) and card.target.sm == sm), None)


class AssumedDevice(NamedTuple):
    """What the file's own questions about the GPU and the compiler are answered from."""

    target: Target
    gpu: Gpu | None = None
    version: Version = DEFAULT_VERSION
    forgives_imports: bool = False  # what the release has moved or dropped is found by its name alone, as it once was

    def _card(self) -> Gpu | None:
        return self.gpu or _stand_in(self.target.sm)

    def sms(self, *_: Any) -> Any:
        return card.sms if (card := self._card()) else _UNNAMED

    def name(self, *_: Any) -> Any:
        if not (card := self._card()):
            return _UNNAMED
        name, fix = f"NVIDIA {card.name}", "Name your card with --device."
        return name if self.gpu else assume(name, f"The file asks for the GPU's name, and is told {name}.", fix)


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


_TIRX = Namespace("tvm.tirx", {}, CUDA.find)
_TIRX.members |= {
    "const": lambda value, dtype="int32": convert(value, dtype) if dtype != "int32" else value,
    "Var": BuiltinClass("Var", CUDA.members["dynamic"], Var),
    "IntImm": BuiltinClass("IntImm", CUDA.members["IntImm"], int),
    "Buffer": BuiltinClass("Buffer", known, Buffer),
    "BufferLoad": BuiltinClass("BufferLoad", known, Load),
    "BufferRegion": BuiltinClass("BufferRegion", known, Region),
    "indexdiv": CUDA.members["floordiv"],
    "indexmod": CUDA.members["floormod"],
}
_TVM = Namespace("tvm", {"DataType": DTYPE_CLASS, "var": CUDA.members["dynamic"]})


def _torch_build(name: str) -> Any:
    if name == "cuda":
        return assume(_CUDA_RELEASE, f"The file asks which CUDA torch is built for, and is told {_CUDA_RELEASE}.")
    return unread(f"torch.version.{name}") if name in ("__version__", "git_version") else MISSING


def _torch(assumed: AssumedDevice) -> Namespace:
    target = assumed.target
    capability: Any = divmod(target.sm, 10) if target.sm else (_UNNAMED, _UNNAMED)
    properties = {
        "major": capability[0],
        "minor": capability[1],
        "shared_memory_per_block_optin": target.smem_per_block_bytes or _UNNAMED,
        "shared_memory_per_multiprocessor": target.smem_per_sm_bytes or _UNNAMED,
        "warp_size": 32,
    }
    of_the_card = {"name": assumed.name, "multi_processor_count": assumed.sms}
    cuda = {
        "is_available": _constantly(True),
        "get_device_name": assumed.name,
        "current_device": _constantly(0),
        "device_count": _constantly(1),
        "get_device_capability": _constantly(capability if target.sm else _UNNAMED),
        "get_device_properties": _constantly(
            Namespace("properties", properties, lambda name: of_the_card.get(name, _constantly(MISSING))())
        ),
    }
    build = {"hip": None, "rocm": None, "xpu": None, "debug": False}
    members = {
        **TORCH_TYPES,
        **tensors.NAMES,
        "dtype": BuiltinClass("dtype", known, TorchType),
        "finfo": spreading(_float_limits),
        "iinfo": spreading(_integer_limits),
        "cuda": Namespace("torch.cuda", cuda),
        "version": Namespace("torch.version", build, _torch_build, lambda kind, name: Raised((kind,), name)),
    }
    return Namespace("torch", members)


def _tilelang(assumed: AssumedDevice) -> Namespace:
    """What is modelled outside the language, by name alone. The release's table says which modules have each."""
    sm, release = assumed.target.sm, assumed.version.name
    values = {name: value[1:] for name, value in listed(release, PASS_CONFIG_KEYS).items()}
    keys = Class("PassConfigKey", (Class("str"), Class("Enum")), values).attributes
    members = {
        **{name: value for name, value in layouts.NAMES.items() if name.startswith(("make_", "Layout", "Fragment"))},
        "jit": decorators.jit,
        "autotune": decorators.autotune,
        "compile": decorators.compile_kernel,
        "simplify_prim_func": unchanged,
        "PassConfigKey": Namespace("PassConfigKey", keys, None, partial(lacking, release, PASS_CONFIG_KEYS), True),
        "GemmWarpPolicy": CUDA.members["GemmWarpPolicy"],
        "DataType": DTYPE_CLASS,
        "cdiv": lambda a, b: plain(CUDA.members["ceildiv"](a, b)),
        "next_power_of_2": spreading(guarded(lambda x: 1 << (x - 1).bit_length())),
        "map_torch_type": lambda dtype: get_item(TORCH_TYPES, dtype_name(dtype)),
        "determine_fp8_type": CUDA.members["determine_fp8_type"],
        "get_e_factor": spreading(_sparse_elements_per_word),
        "get_num_sms": assumed.sms,
        "get_max_dynamic_shared_size_bytes": _constantly(assumed.target.smem_per_block_bytes or _UNNAMED),
        "get_target_compute_version": _constantly(f"{sm // 10}.{sm % 10}" if sm else _UNNAMED),
        "parse_compute_version": spreading(guarded(lambda text: tuple(map(int, text.split(".")[:2])))),
        **dict.fromkeys(("disable_cache", "enable_cache", "set_log_level"), no_effect),
        "__version__": release,
    }
    return Namespace("tilelang", members)


class Frameworks:
    """One file's own tilelang, tvm and torch, to which it may add names."""

    def __init__(self, assumed: AssumedDevice) -> None:
        self._release = assumed.version.name
        self._forgives_imports = assumed.forgives_imports
        self._tilelang = _tilelang(assumed)
        self._torch = _torch(assumed)
        self._modules: dict[str, Namespace] = {}

    @staticmethod
    def has(package: str) -> bool:
        return package in ("tilelang", "tvm", "torch")

    def module(self, path: str) -> Any:
        first, *rest = path.split(".")
        if first == "torch":
            return reduce(get_attribute, rest, self._torch)
        if path not in self._modules:
            for depth, part in enumerate(rest):
                parent = ".".join((first, *rest[:depth]))
                if (names := listed(self._release, parent)) and f"{part}/" not in names:
                    if self._forgives_imports:
                        return Namespace(path, {}, self._model(path).find)
                    inner = [name for name in names if name.endswith("/")]
                    message = f"TileLang {self._release} has no module {parent}.{part}"
                    raise absent("ModuleNotFoundError", message, part, inner, modules_with(self._release, f"{part}/"))
            is_listed = bool(listed(self._release, path))
            refuse = partial(lacking, self._release, path) if is_listed else None
            refuse = None if self._forgives_imports and not path.startswith(_CUDA_DIALECT) else refuse
            self._modules[path] = Namespace(_short(path), {}, partial(self._member, path), refuse, True)
        return self._modules[path]

    def _model(self, path: str) -> Namespace:
        if path.startswith("tvm"):
            return _TIRX if path.startswith("tvm.tirx") else _TVM
        if path.startswith(_CUDA_DIALECT):
            return CUDA
        if path.startswith("tilelang.ascend.language"):
            return ASCEND
        return Namespace(path, {}) if ".language" in path else self._tilelang

    def _member(self, path: str, name: str) -> Any:
        names = listed(self._release, path)
        details = names.get(name, "")
        if details.startswith(">"):
            value = self.module(details[1:])
        elif name not in names and f"{name}/" in names:
            value = self.module(f"{path}.{name}")
        elif names and name not in names and not name.startswith("_"):
            return MISSING
        elif (value := self._model(path).find(name)) is MISSING:
            return unread(f"{_short(path)}.{name}") if names else MISSING
        elif details and not isinstance(value, Class | DataType) and value is not POINTER:
            value = Checked(f"{_short(path)}.{name}", signature(details), value)
        self._modules[path].members[name] = value
        return value


def _short(path: str) -> str:
    return "T" if path.endswith(".language") else path
