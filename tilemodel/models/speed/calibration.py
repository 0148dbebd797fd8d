"""The speed model's constants for a GPU: fitted to its timings, or scaled from those of a GPU that has some."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tilemodel.core.errors import InputError, choose, fold, quoted
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.sizes import MIB
from tilemodel.hardware import Gpu, get_gpu, list_devices
from tilemodel.models.speed.rules import Constants
from tilemodel.models.speed.work import Peaks

FORMAT = 1
TIMED_BITS = 16
_SHIPPED = Path(__file__).parent / "calibrations"
_CONSTANT_RANGE = (1e-3, 1e6)
_EXPONENT_RANGE = (1, 8)


@dataclass(frozen=True)
class Calibration:
    """Constants, the GPU and timings that they were fitted to, and the longest tile side among those timings."""

    device: str
    constants: Constants
    memory_gb_per_s_per_sm: float
    longest_side: int
    timings: str

    def is_of(self, gpu: Gpu) -> bool:
        return fold(self.device) == fold(gpu.name)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **vars(self), "constants": self.constants._asdict()}


@dataclass(frozen=True)
class CalibratedGpu:
    """A GPU as the speed model sees it. `notes` say how far to trust it."""

    gpu: Gpu
    peaks: Peaks
    constants: Constants
    calibration: Calibration  # what `constants` come from
    notes: tuple[str, ...]

    @property
    def is_calibrated(self) -> bool:
        return self.calibration.is_of(self.gpu)


def read_calibration(path: PathLike) -> Calibration:
    text = read_text(path, MIB)
    try:
        return _from_json(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a calibration: {error}") from None


def _from_json(stored: object) -> Calibration:
    fields = {fold(key): value for key, value in stored.items()} if isinstance(stored, Mapping) else {}
    if fields.get("format") not in (FORMAT, str(FORMAT)):
        raise InputError(f'it needs "format": {FORMAT}, and has {quoted(fields.get("format"))}')
    if not isinstance(fields.get("constants"), Mapping) or not isinstance(fields.get("device"), str):
        raise InputError('it needs a "device" and its "constants"')
    given = {choose("constant", name, Constants._fields): value for name, value in fields["constants"].items()}
    constants = Constants(*(_number(name, given.get(name)) for name in Constants._fields))
    bandwidth, side = (_number(name, fields.get(fold(name))) for name in ("memory_gb_per_s_per_sm", "longest_side"))
    return Calibration(fields["device"].strip(), constants, bandwidth, int(side), str(fields.get("timings", "")))


def limits_of(name: str) -> tuple[float, float]:
    return _EXPONENT_RANGE if name == "overlap_exponent" else _CONSTANT_RANGE


def _number(name: str, value: Any) -> float:
    low, high = limits_of(name)
    try:
        if low <= float(value) <= high:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {quoted(value)}")


@cache
def _shipped(name: str) -> Calibration:
    return _from_json(json.loads((_SHIPPED / f"{name}.json").read_text(encoding="utf-8")))


def peaks_of(gpu: Gpu) -> tuple[Peaks, list[str]]:
    """The GPU's peak rates. One that has no figure is borrowed, SM for SM, from the nearest generation that has it."""
    per_sm, notes = [], []
    for figure in ("fp16_tflops", "memory_gb_per_s", "l2_bytes"):
        source = gpu
        if getattr(gpu, figure) is None:
            others = [each for each in list_devices().devices if isinstance(each, Gpu) and getattr(each, figure)]
            source = min(others, key=lambda each: abs(each.target.sm - gpu.target.sm))
            notes.append(
                f"{gpu.name} has no figure for {figure}, so each of its SMs is given that of the {source.name}."
            )
        per_sm.append(getattr(source, figure) / source.sms)
    return Peaks(gpu.target, gpu.sms, per_sm[0] * 1000, per_sm[1] * gpu.sms, per_sm[2] * gpu.sms), notes


def machine_for(device: str | Gpu, calibration: PathLike | Calibration | None = None) -> CalibratedGpu:
    """`device` with the given constants, or else with those of the nearer of the A100 and the H100."""
    gpu = get_gpu(device)
    if calibration is None:
        calibration = _shipped("h100" if gpu.target.has_wgmma or gpu.target.has_tmem else "a100")
    elif not isinstance(calibration, Calibration):
        calibration = read_calibration(calibration)
    peaks, notes = peaks_of(gpu)
    constants = calibration.constants
    if calibration.is_of(gpu):
        notes.append(f"Calibrated on {calibration.timings or 'timings of your own'}.")
    else:
        # No catalogue lists L2's bandwidth, but makers size it to the memory behind it.
        scale = peaks.dram_bytes_per_ns / peaks.sms / calibration.memory_gb_per_s_per_sm
        constants = constants._replace(
            l2_bytes_per_ns=constants.l2_bytes_per_ns * scale, store_bytes_per_ns=constants.store_bytes_per_ns * scale
        )
        notes.append(
            f"The {gpu.name} is uncalibrated: its constants are scaled from those of the {calibration.device}, "
            f"which were fitted to {calibration.timings or 'timings of your own'}."
        )
    return CalibratedGpu(gpu, peaks, constants, calibration, tuple(notes))
