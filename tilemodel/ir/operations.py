"""Tile operations from TileLang's arguments: the extents that its front end deduces, and the shapes that it rejects."""

from __future__ import annotations

from tilemodel.ir.analysis import bounds
from tilemodel.ir.arithmetic import binary
from tilemodel.ir.buffers import Buffer, Load, Region, element_region
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Index, Var
from tilemodel.ir.statements import Gemm

Tile = Buffer | Region | Load
REDUCTIONS = ("sum", "abssum", "max", "absmax", "min", "bitand", "bitor", "bitxor")


def as_region(tile: Tile) -> Region:
    if isinstance(tile, Buffer):
        return tile.whole
    return tile if isinstance(tile, Region) else element_region(tile)


def counter(name: str, kind: str, extent: Index, start: Index = 0) -> Var:
    """Return a variable that takes `extent` values from `start`."""
    if isinstance(extent, int) and isinstance(start, int):
        return Var(name, kind, start, start + extent - 1 if extent > 0 else start)
    last = start + extent - 1
    low, high = bounds(start)[0], bounds(last)[1]
    return Var(name, kind, low if isinstance(low, int) else None, high if isinstance(high, int) else None, last=last)


def paired_regions(source: Tile, destination: Tile) -> tuple[Region, Region]:
    """Return both sides of a copy. A side given as its first element takes its extents from the other."""
    if type(source) is Buffer and type(destination) is Buffer:
        if source.shape != destination.shape:
            raise Rejected(f"{source.name} has shape {source.shape}, but {destination.name} has {destination.shape}")
        return source.whole, destination.whole
    first, second = as_region(source), as_region(destination)
    left: list[Index] = [1] * len(second.extents) if isinstance(source, Load) else list(first.extents)
    right: list[Index] = [1] * len(left) if isinstance(destination, Load) else list(second.extents)
    if len(left) - left.count(1) != len(right) - right.count(1):
        for axis in range(-min(len(left), len(right)), 0):
            a, b = left[axis], right[axis]
            left[axis] = right[axis] = b if a == 1 else a if b == 1 or a == b else binary("max", a, b)
    return _with_extents(source, first, tuple(left)), _with_extents(destination, second, tuple(right))


def _with_extents(tile: Tile, region: Region, extents: tuple[Index, ...]) -> Region:
    if isinstance(tile, Region) or extents == region.extents:
        return region
    missing = len(region.starts) - len(extents)
    if missing < 0:
        raise Rejected(f"a {len(extents)}-dimensional tile cannot start at {tile}, which has fewer indices")
    return Region(region.buffer, region.starts, (1,) * missing + extents)


def check_gemm(gemm: Gemm) -> Gemm:
    """Return `gemm` if its operands are matrices of constant sizes that multiply."""
    for region in (gemm.a, gemm.b, gemm.c):
        extents = region.extents
        if len(extents) < 2 or extents[:-2].count(1) != len(extents) - 2:
            raise Rejected(f"T.{gemm.kind} needs matrices, but its part of {region.buffer.name} has shape {extents}")
    m, n, k = gemm.shape
    if not (isinstance(m, int) and isinstance(n, int) and isinstance(k, int)):
        raise Rejected(f"T.{gemm.kind} needs constant sizes, but has M={m}, N={n}, K={k}")
    rows = gemm.a.extents[-1 if gemm.transpose_a else -2]
    depth, columns = gemm.b.extents[-2:][:: -1 if gemm.transpose_b else 1]
    halves = 2 if gemm.options.get("use_2cta") else 1
    sparsity = 2 if "E" in gemm.options else 1
    if (rows, depth, columns * halves) != (m, k * sparsity, n):
        raise Rejected(f"T.{gemm.kind} cannot multiply {rows}x{k} by {depth}x{columns} into {m}x{n}")
    return gemm
