"""One configuration's verdict: its keys matched to the kernel's arguments, and what `explain` makes of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from tilemodel.api.destinations import Destination, lower_reading
from tilemodel.api.explanation import unused_settings
from tilemodel.api.kernel.describe import outline
from tilemodel.api.kernel.report import UNKNOWN_CODES, KernelReport
from tilemodel.backends.cuda.arguments import launch_faults
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.backends.cuda.registers import Registers, count_registers
from tilemodel.backends.cuda.soundness import check_soundness
from tilemodel.core.errors import InputError, fold, quoted
from tilemodel.core.sizes import format_bytes
from tilemodel.frontend import LimitReached, Reading, SourceFile
from tilemodel.frontend.python.values import MISSING
from tilemodel.frontend.settings import as_setting, meaning, same_setting
from tilemodel.ir.statements import Kernel
from tilemodel.tuning.ranking import Launch
from tilemodel.tuning.verdicts import DROP, KEEP, UNKNOWN, PrunedConfig

_SPILL = "register-spill"
_TOO_BIG = "shared-memory-overflow"
_MOST_UNPAIRED = 16  # lowered kernels that wait for their twin
_UNCOUNTED = Registers(0, 0, (), 0, 0, 0)
_MISSPELLED = 0.8  # how alike a key and an argument must be for the key to count as a slip of the hand


def _verdict(reports: Sequence[KernelReport], keep_spills: bool) -> tuple[str, str, str]:
    """Return the verdict, its reason and the code of the finding behind it."""
    for report in reports:
        if report.status == "unknown":
            cause = min(report.findings, key=lambda found: found.code not in UNKNOWN_CODES)
            return UNKNOWN, f"line {cause.line}: {cause.message}" if cause.line else cause.message, cause.code
    for report in reports:
        if errors := [found for found in report.findings if found.severity == "error"]:
            cause = min(errors, key=lambda found: (found.code == _TOO_BIG) != (report.verdict == "too big"))
            return DROP, f"{report.verdict}: {cause.message}", cause.code
    if spill := next((found for report in reports for found in report.findings if found.code == _SPILL), None):
        return KEEP if keep_spills else DROP, f"spills: {spill.message}", _SPILL
    largest = max(reports, key=lambda report: report.shared_bytes or 0)
    used, limit = largest.shared_bytes, largest.shared_limit_bytes
    return KEEP, "lowers and fits" + (f": {format_bytes(used)} of {format_bytes(limit)}" if used and limit else ""), ""


def _plain(value: Any) -> Any:
    setting = int(value) if type(value) is float and value.is_integer() else as_setting(value)
    return quoted(value) if setting is MISSING else setting


def _in_own_names(config: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    names = {key: name for name, key in reading.spellings.items()}
    return {
        names.get(key, key): _plain(
            reading.arguments[names[key]] if key in names and meaning(key) != "policy" else value
        )
        for key, value in config.items()
    }


class Judge:
    """Explains configurations one at a time, and gathers what is said once about them all."""

    def __init__(
        self, file: SourceFile, function: str, settings: Mapping[str, Any], where: Destination, keep_spills: bool
    ) -> None:
        self._file = file
        self._function = function
        self._settings = settings
        self._where = where
        self._assumed = where.assumed
        self._keep_spills = keep_spills
        self._unpaired: dict[object, tuple[KernelReport, Launch]] = {}
        self.imports: dict[str, None] = {}
        self._ignored: dict[str, None] = {}
        self._implied: dict[str, None] = {}
        self._overridden: dict[str, None] = {}

    def __call__(self, config: Mapping[str, Any], implied: Mapping[str, Any]) -> tuple[PrunedConfig, list[Launch]]:
        try:
            reading = self._read(config, implied)
        except LimitReached as error:
            return PrunedConfig(_in_own_names(config, Reading("")), UNKNOWN, str(error), "unresolved"), []
        reports, launches = self._lower(reading)
        sizes = [each.shared_bytes for each in reports if each.shared_bytes is not None and each.status != "refused"]
        verdict = _verdict(reports, self._keep_spills)
        return PrunedConfig(_in_own_names(config, reading), *verdict, max(sizes, default=None)), launches

    def _lower(self, reading: Reading) -> tuple[list[KernelReport], list[Launch]]:
        """A verdict needs less than `explain` gives. What is out of the ordinary is left to that, to put in words."""
        reports, launches = [], []
        if not reading.failure and all(each.dialect == self._assumed.target.kind == "cuda" for each in reading.kernels):
            with suppress(Exception):  # a fault of the model's, which comes up again below
                for kernel in reading.kernels:
                    report, launch = self._shared_launch(kernel) if reading.varies_block_order else self._launch(kernel)
                    if report.status == "refused":
                        return [report], []
                    reports.append(report)
                    launches.append(launch)
                return reports, launches
        return lower_reading(reading, self._where, advice=False, hazards=False), []

    def _launch(self, kernel: Kernel) -> tuple[KernelReport, Launch]:
        lowered = lower(kernel, self._assumed.target, self._where.version, stops_if_refused=True)
        lowered = check_soundness(lowered, hazards=False)
        launch = Launch(lowered, _UNCOUNTED if lowered.status == "refused" else count_registers(lowered))
        return outline(*launch), launch

    def _shared_launch(self, kernel: Kernel) -> tuple[KernelReport, Launch]:
        """The order of the blocks changes nothing inside one, so kernels that differ only there are lowered once."""
        if any(launch_faults(kernel)):
            return self._launch(kernel)
        block = id(kernel.body), kernel.thread_extents
        if block in self._unpaired:
            report, launch = self._unpaired.pop(block)
            return report, launch._replace(lowered=launch.lowered._replace(kernel=kernel))
        report, launch = self._launch(kernel)
        if launch.lowered.gemms or launch.lowered.transfers:  # an idle kernel's launch hangs on its annotations
            self._unpaired[block] = report, launch
            if len(self._unpaired) > _MOST_UNPAIRED:
                del self._unpaired[next(iter(self._unpaired))]
        return report, launch

    def notes(self) -> list[str]:
        remarks = (
            (self._ignored, f"Ignored, since {self._function} takes no such argument"),
            (self._implied, "Taken from the file's name and keys"),
            (self._overridden, "Set for all, but a configuration's own value wins"),
        )
        return [f"{remark}: {', '.join(names)}." for names, remark in remarks if names]

    def _read(self, config: Mapping[str, Any], implied: Mapping[str, Any]) -> Reading:
        given = dict(config)
        for name, value in self._settings.items():
            if name in config or (
                len(name) > 1 and any(same_setting(k, config[k], name) is not MISSING for k in config)
            ):
                self._overridden[name] = None
            else:
                given[name] = value
        reading = self._file.read(self._function, given, self._assumed, implied)
        self._implied |= dict.fromkeys(reading.implied)
        self.imports |= dict.fromkeys(reading.imports)
        passed_over = [key for key in reading.unused if key in config]
        for key in passed_over:
            self._pass_over(key, config[key], reading)
        if config and len(passed_over) == len(config):
            raise InputError(
                f"{reading.name} takes none of {', '.join(config)}; it takes {', '.join(reading.arguments)}"
            )
        reading.unused = [key for key in reading.unused if key not in config]
        self._ignored |= dict.fromkeys(reading.unused)
        unused_settings(reading)
        return reading

    def _pass_over(self, key: str, value: Any, reading: Reading) -> None:
        """A key that the kernel does not take, such as a measured time, is ignored, unless it looks like a mistake."""
        for name, spelling in reading.spellings.items():
            if len(name) > 1 and (meant := same_setting(key, value, name)) is not MISSING:
                if meant != reading.arguments[name]:
                    raise InputError(f"{spelling} and {key} both set {name}, to different values")
                return
        if key not in self._ignored:
            unset = {fold(name): name for name in reading.arguments if name not in reading.spellings}
            if close := get_close_matches(fold(key), unset, 1, _MISSPELLED):
                raise InputError(f"{reading.name} has no argument {quoted(key)}; did you mean {unset[close[0]]}?")
            self._ignored[key] = None
