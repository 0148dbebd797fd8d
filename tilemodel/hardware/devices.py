"""Devices as records. Every figure keeps its source and how sure it is."""

from dataclasses import dataclass
from typing import Any

from tilemodel.core.errors import choose
from tilemodel.core.report import Named, Record, Report, Table, as_json
from tilemodel.core.sizes import KIB, format_bytes
from tilemodel.hardware.targets import Target

FORMAT = 1  # of a device file
STATUSES = ("confirmed", "unconfirmed", "example", "user")


@dataclass(frozen=True, slots=True)
class Figure:
    """One fact about a device. `name` carries the unit, and `status` is one of STATUSES."""

    name: str
    value: float | str | None
    status: str
    source: str


@dataclass(frozen=True)
class Device(Record, Named):
    """What GPUs and NPUs share. `note` says how an ambiguous name was read."""

    name: str
    target: Target
    figures: tuple[Figure, ...]
    note: str

    def figure(self, name: str) -> Figure:
        by_name = {figure.name: figure for figure in self.figures}
        return by_name[choose(f"figure of {self.name}", name, by_name)]

    def report(self) -> Report:
        rows = [(figure.name, figure.value, figure.status, figure.source) for figure in self.figures]
        return Report(f"{self.name} ({self.target})", [Table(("figure", "value", "status", "source"), rows)])

    def to_dict(self) -> dict[str, Any]:
        """The description that a device file holds, so that a saved one can be edited and read back."""
        figures = {figure.name: as_json(figure) for figure in self.figures}
        for figure in figures.values():
            del figure["name"]
        return {"format": FORMAT, "name": self.name, "kind": self.target.kind, "figures": figures}


@dataclass(frozen=True)
class Gpu(Device):
    """An NVIDIA GPU. Its limits per block and per SM are on `target`; a figure with no source is None."""

    sms: int
    l2_bytes: int | None
    memory_gb_per_s: float | None
    fp16_tflops: float | None


@dataclass(frozen=True)
class Npu(Device):
    """An Ascend NPU: the capacity of each storage that it has a figure for."""

    has_pipe_model: bool

    @property
    def capacity_bytes(self) -> dict[str, int]:
        """Bytes by storage: UB, UB_SIMT (what is left of UB beside a SimtVF), L1, L0A, L0B and L0C."""
        return {
            figure.name.removesuffix("_kib").upper(): round(float(figure.value) * KIB)
            for figure in self.figures
            if figure.name.endswith("_kib") and figure.value is not None
        }


@dataclass(frozen=True)
class DeviceList(Record):
    """Several devices, side by side."""

    devices: tuple[Device, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"devices": [device.to_dict() for device in self.devices]}

    def report(self) -> Report:
        gpus = [_gpu_row(device) for device in self.devices if isinstance(device, Gpu)]
        npus = [_npu_row(device) for device in self.devices if isinstance(device, Npu)]
        return Report(
            "Devices",
            [
                Table(("GPU", "target", "SMs", "shared per block", "L2 MiB", "GB/s", "fp16 TFLOPS"), gpus),
                Table(("NPU", *(f"{storage} KiB" for storage in _LISTED_STORAGES)), npus),
                "? marks a figure that is unconfirmed or only an example. Name a device to see its sources.",
            ],
        )


_LISTED_STORAGES = ("UB", "L1", "L0A", "L0B", "L0C")


def _marked(device: Device, name: str) -> str:
    figure = next((figure for figure in device.figures if figure.name == name), None)
    if figure is None or figure.value is None:
        return "-"
    return f"{'?' if figure.status in ('unconfirmed', 'example') else ''}{figure.value:,g}"


def _gpu_row(gpu: Gpu) -> tuple[str, ...]:
    sms, *rates = (_marked(gpu, name) for name in ("sms", "l2_mib", "memory_gb_per_s", "fp16_tflops"))
    return (gpu.name, gpu.target.name, sms, format_bytes(gpu.target.smem_per_block_bytes), *rates)


def _npu_row(npu: Npu) -> tuple[str, ...]:
    return (npu.name, *(_marked(npu, f"{storage.lower()}_kib") for storage in _LISTED_STORAGES))
