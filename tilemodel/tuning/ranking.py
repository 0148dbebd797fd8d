"""Rank the configurations that `prune` keeps, by the speed model."""

from collections.abc import Sequence
from typing import NamedTuple

from tilemodel.api.kernel.timing import is_extrapolated
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.registers import Registers
from tilemodel.backends.cuda.work import count_work
from tilemodel.hardware import Gpu
from tilemodel.models.speed import rules
from tilemodel.models.speed.calibration import machine_for
from tilemodel.models.speed.work import Work
from tilemodel.tuning.verdicts import PrunedConfig, RankedConfig


class Launch(NamedTuple):
    lowered: LoweredKernel
    registers: Registers


class Ranking:
    """Keeps the fastest `top` of the configurations that it is given. A function's launches run one after another."""

    def __init__(self, gpu: Gpu, top: int) -> None:
        self._machine, self._top = machine_for(gpu), top
        self._timed: list[tuple[float, int, PrunedConfig, list[Work], bool, Sequence[str]]] = []

    def add(self, index: int, judged: PrunedConfig, launches: Sequence[Launch]) -> None:
        counted = [count_work(*launch, self._machine.peaks) for launch in launches]
        time_us = sum(rules.time_us(each.work, self._machine.constants) for each in counted)
        is_outside = any(is_extrapolated(lowered, self._machine) for lowered, _ in launches)
        assumptions = [sentence for each in counted for sentence in each.assumptions]
        self._timed.append((time_us, index, judged, [each.work for each in counted], is_outside, assumptions))
        if len(self._timed) > 2 * self._top:
            self._timed = sorted(self._timed)[: self._top]

    def fastest(self) -> tuple[RankedConfig, ...]:
        return tuple(
            RankedConfig(index, judged.config, time_us, self._bound(works), is_outside)
            for time_us, index, judged, works, is_outside, _ in sorted(self._timed)[: self._top]
        )

    def notes(self) -> list[str]:
        if not self._timed:
            return ["Nothing is ranked: the speed model times only what is kept."]
        return [*dict.fromkeys(min(self._timed)[-1]), *self._machine.notes]

    def _bound(self, works: Sequence[Work]) -> str:
        costs = [item for work in works for item in rules.costs_us(work, self._machine.constants).items()]
        return max(costs, key=lambda item: item[1])[0]
