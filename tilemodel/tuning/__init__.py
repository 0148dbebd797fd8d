"""Choosing configurations: which cannot work, and which should be fast."""

from tilemodel.tuning.advice import Advice, AdvisedConfig, CarverPick, advise
from tilemodel.tuning.estimate import TimeEstimate, estimate_time
from tilemodel.tuning.pruning import prune
from tilemodel.tuning.shapes import ShapesAdvice, advise_shapes
from tilemodel.tuning.verdicts import PrunedConfig, Pruning, RankedConfig

__all__ = [
    "Advice",
    "AdvisedConfig",
    "CarverPick",
    "PrunedConfig",
    "Pruning",
    "RankedConfig",
    "ShapesAdvice",
    "TimeEstimate",
    "advise",
    "advise_shapes",
    "estimate_time",
    "prune",
]
