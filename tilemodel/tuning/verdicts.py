"""What `prune` answers, as records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.hardware import Device, Target

KEEP, DROP, UNKNOWN = "keep", "drop", "unknown"


@dataclass(frozen=True, slots=True)
class PrunedConfig:
    """`config` has the kernel's own names for its keys. `code` is that of the finding that decided, or ""."""

    config: dict[str, Any]
    verdict: str
    reason: str
    code: str = ""
    shared_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class RankedConfig:
    """`index` is its place in the input, from 0."""

    index: int
    config: dict[str, Any]
    time_us: float
    bound: str
    extrapolated: bool


@dataclass(frozen=True)
class Pruning(Record):
    """A verdict for each configuration, in the order given."""

    function: str
    target: Target
    device: Device | None
    configs: tuple[PrunedConfig, ...] = field(repr=False)
    top: tuple[RankedConfig, ...]
    notes: tuple[str, ...]
    _given: Sequence[Mapping[str, Any]] = field(repr=False)
    imports: tuple[str, ...] = ()  # the other files that were read

    _derived = ("counts",)

    @property
    def survivors(self) -> list[Mapping[str, Any]]:
        """The configurations that were not dropped: the very dicts that were given, ready for `autotune(configs=)`."""
        return [given for given, judged in zip(self._given, self.configs, strict=True) if judged.verdict != DROP]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(judged.verdict for judged in self.configs)
        return {verdict: found[verdict] for verdict in (KEEP, DROP, UNKNOWN)}

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if any(judged.verdict != DROP for judged in self.configs) else EXIT_REFUSED

    def report(self) -> Report:
        keys = list(dict.fromkeys(key for judged in self.configs for key in judged.config))
        rows = [
            (n, *map(judged.config.get, keys), judged.verdict, judged.reason)
            for n, judged in enumerate(self.configs, 1)
        ]
        ranked = [
            (
                best.index + 1,
                *map(best.config.get, keys),
                best.time_us,
                best.bound + " (extrapolated)" * best.extrapolated,
            )
            for best in self.top
        ]
        causes = Counter((judged.verdict, judged.code) for judged in self.configs)
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        return Report(
            f"{self.function} on {(self.device or self.target).name}: {counts}",
            [
                Table(("no.", *keys, "verdict", "reason"), rows),
                Table(
                    ("verdict", "cause", "configurations"),
                    [(v, code or None, n) for (v, code), n in sorted(causes.items())],
                ),
                Table(("no.", *keys, "time (us)", "bound by"), ranked, "The fastest by the speed model"),
                *self.notes,
            ],
        )
