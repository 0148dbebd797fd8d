"""Which tiles TileLang's carver suggests for an operator, in its own order, and the textbook model beside it."""

from tilemodel.models.carver.allocator import BestFitAllocator
from tilemodel.models.carver.api import carve, score_tile
from tilemodel.models.carver.cost import TileScore
from tilemodel.models.carver.hints import CarverHint
from tilemodel.models.carver.ranking import CarverRanking

__all__ = ["BestFitAllocator", "CarverHint", "CarverRanking", "TileScore", "carve", "score_tile"]
