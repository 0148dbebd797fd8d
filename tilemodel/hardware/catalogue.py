"""The one table of devices (catalogue.json), and finding a device or a target by the name that a user types."""

import json
import os
import re
from dataclasses import replace
from functools import cache

from tilemodel.core.errors import InputError, fold, nearest, quoted, unknown_name
from tilemodel.core.files import PathLike
from tilemodel.hardware.descriptions import from_description, load_device
from tilemodel.hardware.devices import Device, DeviceList, Gpu, Npu
from tilemodel.hardware.targets import ASCEND, CUDA_TARGETS, Target, find_cuda_target

_BRAND_WORDS = r"nvidia|geforce|tesla|huawei|/"
_ASCEND_NAME = r"as+c?end|atlas|npu|9[15]0"
_AMD_NAME = r"gfx\d|amd|radeon|instinct|hip|rocm|mi\d\d|[cr]dna|rx\d{4}"

_TARGETS_OF_FAMILY = {
    **dict.fromkeys(("cuda", "auto"), "sm_80, sm_90a or sm_100a"),
    "volta": "sm_70",
    "turing": "sm_75",
    "ampere": "sm_80 or sm_86",
    "ada": "sm_89",
    "hopper": "sm_90a",
    "blackwell": "sm_100a or sm_120a",
}


def _key(name: str) -> str:
    return re.sub(_BRAND_WORDS, "", fold(name))


@cache
def _catalogue() -> dict[str, Device]:
    """Devices by every whole name that means them. Never by prefix: an H20 is not an H200."""
    with open(os.path.join(os.path.dirname(__file__), "catalogue.json"), encoding="utf-8") as file:
        descriptions = json.load(file)
    by_key: dict[str, Device] = {}
    for description in descriptions:
        device = from_description(description)
        by_key |= {_key(name): device for name in (device.name, *description["aliases"])}
        for name in description["assumed_for"]:
            by_key[_key(name)] = replace(device, note=f"{name} is taken to mean the {device.name}.")
    return by_key


def list_devices() -> DeviceList:
    """Every device in the catalogue."""
    return DeviceList(tuple({device.name: device for device in _catalogue().values() if not device.note}.values()))


def _refuse_amd(name: object) -> None:
    if re.match(_AMD_NAME, fold(str(name))):
        raise InputError(f"{quoted(name)}: AMD is not modelled; choose an NVIDIA or Ascend part, such as H100")


def _refuse_target(name: object) -> None:
    if target := find_cuda_target(str(name)):
        gpus = sorted(list_devices().devices, key=lambda device: abs(device.target.sm - target.sm))
        names = ", ".join(f"{gpu.name} ({gpu.target})" for gpu in gpus[:3])
        raise InputError(f"{quoted(name)} is a target, not a device; the nearest devices are {names}")


def get_device(device: "str | PathLike | Device") -> Device:
    """The device with this name or alias, or the one that a .json file describes."""
    if isinstance(device, Device):
        return device
    if isinstance(device, os.PathLike) or str(device).casefold().endswith(".json"):
        return load_device(device)
    if found := _catalogue().get(_key(str(device))):
        return found
    _refuse_amd(device)
    _refuse_target(device)
    kind = Npu if re.search(_ASCEND_NAME, fold(str(device))) else Gpu
    alike = [key for key, each in _catalogue().items() if isinstance(each, kind)]
    names = dict.fromkeys(_catalogue()[key].name for key in nearest(_key(str(device)), alike, count=6))
    raise InputError(
        f"unknown device {quoted(device)}; the nearest are {', '.join(list(names)[:3])}. To describe your own, save "
        f"`tilemodel devices NAME --json` as my_device.json, edit it, and give that file as the device"
    )


def get_gpu(device: "str | PathLike | Device") -> Gpu:
    found = get_device(device)
    if not isinstance(found, Gpu):
        raise InputError(f"{found.name} is not an NVIDIA GPU; choose one such as H100, A100 or RTX 4090")
    return found


def get_npu(device: "str | PathLike | Device") -> Npu:
    found = get_device(device)
    if not isinstance(found, Npu):
        raise InputError(f"{found.name} is not an Ascend NPU; choose one such as Ascend 950")
    return found


def get_target(target: "str | Target | Device") -> Target:
    """The target that a spelling such as "sm_90a", "SM 12.0" or "ascend" names, or that a device compiles for."""
    if isinstance(target, Target):
        return target
    if isinstance(target, Device):
        return target.target
    spelling = str(target)
    if found := CUDA_TARGETS.get(spelling) or find_cuda_target(spelling):
        return found
    if fold(spelling) == ASCEND.name:
        return ASCEND
    if _key(spelling) in _catalogue() or spelling.casefold().endswith(".json"):
        return get_device(spelling).target
    _refuse_amd(spelling)
    if meant := _TARGETS_OF_FAMILY.get(fold(spelling)):
        raise InputError(f"{quoted(target)} does not say which compute capability; choose one such as {meant}")
    raise unknown_name("target", target, [*CUDA_TARGETS, ASCEND.name, *(each.name for each in list_devices().devices)])


def get_cuda_target(target: "str | Target | Device") -> Target:
    found = get_target(target)
    if found.kind != "cuda":
        name = target.name if isinstance(target, Target | Device) else target
        raise InputError(f"{quoted(name)} is not a CUDA target; choose one such as sm_80, sm_90a or sm_100a")
    return found
