"""The hardware's sizes that the chapters quote, taken from the rules that use them."""

from tilemodel.hardware.targets import VECTOR_BYTES
from tilemodel.models.accesses.rules import BANK_BYTES, BANKS, LINE_BYTES, SECTOR_BYTES
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS

__all__ = ["BANKS", "BANK_BYTES", "LINE_BYTES", "MIN_CP_ASYNC_BYTES", "SECTOR_BYTES", "VECTOR_BYTES"]

MIN_CP_ASYNC_BYTES = MIN_CP_ASYNC_BITS // 8
