"""A best-fit allocator, as carver uses to place tiles in shared memory (tilelang/carver/roller/bestfit.py)."""

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import parse_size, round_up
from tilemodel.models.carver.rules import SMEM_ALIGNMENT_BYTES


class BestFitAllocator:
    """Hands out aligned offsets. `peak_bytes` is the size that the arena has had to reach."""

    def __init__(self, *, alignment_bytes: int = SMEM_ALIGNMENT_BYTES) -> None:
        self.alignment_bytes = parse_size(alignment_bytes, "alignment_bytes")
        self.peak_bytes = 0
        self._ends: dict[int, int] = {}  # of the live blocks, by offset; the holes are what lies between them

    def allocate(self, size_bytes: int) -> int:
        """The offset of a new block: in the smallest hole that holds it, or else after the last live block."""
        if type(size_bytes) is not int or size_bytes < 1:
            raise InputError(f"size_bytes must be a whole number of at least 1, not {quoted(size_bytes)}")
        size_bytes = round_up(size_bytes, self.alignment_bytes)
        starts = [0, *sorted(self._ends.values())]
        stops = [*sorted(self._ends), self.peak_bytes]
        holes = [(stop - start, start) for start, stop in zip(starts, stops, strict=True) if stop - start >= size_bytes]
        offset = min(holes)[1] if holes else starts[-1]
        self._ends[offset] = offset + size_bytes
        self.peak_bytes = max(self.peak_bytes, offset + size_bytes)
        return offset

    def free(self, offset: int) -> None:
        """Give back the block at `offset`. It merges with the holes beside it."""
        if self._ends.pop(offset, None) is None:
            raise InputError(f"no live block starts at {quoted(offset)}; live offsets are {quoted(sorted(self._ends))}")
