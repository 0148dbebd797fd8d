"""Facts with sources: dtypes, targets and devices."""

from tilemodel.hardware.catalogue import get_cuda_target, get_device, get_gpu, get_npu, get_target, list_devices
from tilemodel.hardware.descriptions import describe_device
from tilemodel.hardware.devices import Device, DeviceList, Figure, Gpu, Npu
from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import Target

__all__ = [
    "DType",
    "Device",
    "DeviceList",
    "Figure",
    "Gpu",
    "Npu",
    "Target",
    "describe_device",
    "get_cuda_target",
    "get_device",
    "get_dtype",
    "get_gpu",
    "get_npu",
    "get_target",
    "list_devices",
]
