"""Choosing configurations: which cannot work, and which should be fast."""

from tilemodel.tuning.advice import Advice, AdvisedConfig, CarverPick, advise
from tilemodel.tuning.estimate import TimeEstimate, estimate_time
from tilemodel.tuning.shapes import ShapesAdvice, advise_shapes

__all__ = [
    "Advice",
    "AdvisedConfig",
    "CarverPick",
    "ShapesAdvice",
    "TimeEstimate",
    "advise",
    "advise_shapes",
    "estimate_time",
]
