"""`estimate_footprint`: the budget of a set of tiles that are all alive at once, against a device's limits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tilemodel.core.errors import InputError, choose, fold, quoted
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, EXIT_UNKNOWN, Record, Report, Table
from tilemodel.core.sizes import format_bytes, format_shape, parse_shape, parse_size
from tilemodel.core.values import listed
from tilemodel.hardware import Device, DType, Npu, get_device, get_dtype
from tilemodel.models.footprint import rules
from tilemodel.models.footprint.rules import GPU_STORAGES, NPU_STORAGES

_STORAGE_SPELLINGS = {"smem": "shared", "shared.dyn": "shared", "unifiedbuffer": "UB"}


@dataclass(frozen=True, init=False)
class Tile:
    """One on-chip buffer. `versions` is how many copies a pipeline keeps; None takes the whole set's number."""

    name: str
    shape: tuple[int, ...]
    dtype: DType
    versions: int | None
    storage: str

    _derived = ("version_bytes", "total_bytes")

    def __init__(
        self,
        name: str,
        shape: str | Sequence[int],
        dtype: str | DType = "float16",
        *,
        versions: int | None = None,
        storage: str = "shared",
    ) -> None:
        vars(self).update(
            name=str(name),
            shape=parse_shape(shape, f"the shape of {quoted(name)}"),
            dtype=get_dtype(dtype),
            versions=None if versions is None else parse_size(versions, f"the versions of {quoted(name)}"),
            storage=choose("storage", _STORAGE_SPELLINGS.get(fold(str(storage)), storage), GPU_STORAGES + NPU_STORAGES),
        )

    @property
    def version_bytes(self) -> int:
        return rules.version_bytes(self.shape, self.dtype)

    @property
    def total_bytes(self) -> int:
        return self.version_bytes * (self.versions or 1)


@dataclass(frozen=True)
class StorageFit:
    """The tiles of one storage against one limit. `capacity_bytes` is None where the device has no figure."""

    device: str
    storage: str
    limit: str
    used_bytes: int
    capacity_bytes: int | None
    status: str
    source: str
    note: str

    _derived = ("headroom_bytes", "fits")

    @property
    def headroom_bytes(self) -> int | None:
        return None if self.capacity_bytes is None else self.capacity_bytes - self.used_bytes

    @property
    def fits(self) -> bool | None:
        return None if self.headroom_bytes is None else self.headroom_bytes >= 0

    def __str__(self) -> str:
        if self.headroom_bytes is None:
            return f"{self.device} has no figure for {self.limit}"
        verdict = "to spare" if self.fits else "too much"
        return f"{format_bytes(abs(self.headroom_bytes))} {verdict} for {self.limit} on {self.device}"


@dataclass(frozen=True)
class Footprint(Record):
    """A set of tiles with their versions, and how it stands against each limit that applies."""

    tiles: tuple[Tile, ...]
    limits: tuple[StorageFit, ...]

    _derived = ("single_version_bytes", "total_bytes", "fits", "reason")

    @property
    def single_version_bytes(self) -> int:
        return sum(tile.version_bytes for tile in self.tiles)

    @property
    def total_bytes(self) -> int:
        return sum(tile.total_bytes for tile in self.tiles)

    @property
    def fits(self) -> bool | None:
        """Whether every limit holds. None when no device was named, or a capacity is not known."""
        verdicts = {limit.fits for limit in self.limits}
        return False if False in verdicts else (verdicts == {True} or None)

    @property
    def reason(self) -> str:
        if not self.limits:
            return "No device was named, so no limit was checked."
        tightest = min(self.limits, key=lambda limit: -0.5 if limit.headroom_bytes is None else limit.headroom_bytes)
        if self.fits is False:
            return f"Too big: {tightest}. Use fewer versions, smaller tiles or a narrower dtype."
        return f"Fits: {tightest}." if self.fits else f"Unknown: {tightest}."

    @property
    def exit_status(self) -> int:
        if self.limits and self.fits is None:
            return EXIT_UNKNOWN
        return EXIT_REFUSED if self.fits is False else EXIT_FINE

    def report(self) -> Report:
        tiles = [
            (t.name, format_shape(t.shape), t.dtype, t.storage, t.version_bytes, t.versions, t.total_bytes)
            for t in self.tiles
        ]
        limits = [
            (fit.device, fit.limit, *map(_bytes_or_none, (fit.capacity_bytes, fit.headroom_bytes)), fit.fits)
            for fit in self.limits
        ]
        sources = dict.fromkeys(f"{fit.source} ({fit.status})" for fit in self.limits if fit.source)
        total, single = format_bytes(self.total_bytes), format_bytes(self.single_version_bytes)
        return Report(
            f"Budget: {total} (one version of each: {single})",
            [
                Table(("tile", "shape", "dtype", "storage", "bytes each", "versions", "bytes"), tiles),
                Table(("device", "limit", "capacity", "headroom", "fits"), limits),
                self.reason,
                " ".join(dict.fromkeys(fit.note for fit in self.limits if fit.note)),
                f"Capacities: {'; '.join(sources)}." if sources else "",
            ],
        )


def _bytes_or_none(count: int | None) -> str | None:
    return None if count is None else format_bytes(count)


def estimate_footprint(
    tiles: Tile | Iterable[Tile], *, versions: int = 1, device: str | Device | Iterable[str | Device] = ()
) -> Footprint:
    """The budget of `tiles` on one device or several. A tile with no versions of its own gets `versions`."""
    versions = parse_size(versions, "versions")
    counted = tuple(_with_versions(tile, versions) for tile in listed(tiles))
    if not counted:
        raise InputError("a footprint needs at least one tile, such as Tile('A_shared', (128, 64), 'float16')")
    used_bytes = rules.budget((tile.storage, tile.version_bytes, tile.versions or 1) for tile in counted)
    devices = map(get_device, listed(device))
    limits = (fit for each in devices for storage, used in used_bytes.items() for fit in _fits(each, storage, used))
    return Footprint(counted, tuple(limits))


def _with_versions(tile: Tile, versions: int) -> Tile:
    if not isinstance(tile, Tile):
        raise InputError(f"each tile must be a Tile, such as Tile('A_shared', (128, 64), 'fp16'), not {quoted(tile)}")
    return Tile(tile.name, tile.shape, tile.dtype, versions=tile.versions or versions, storage=tile.storage)


def _fits(device: Device, storage: str, used_bytes: int) -> Iterator[StorageFit]:
    storages = NPU_STORAGES if isinstance(device, Npu) else GPU_STORAGES
    if storage not in storages:
        raise InputError(f"{device.name} has no storage {storage!r}; choose from {', '.join(storages)}")
    for limit, figure, capacity_bytes in rules.limits(device, storage):
        status, source, note = "missing", "", ""
        if capacity_bytes is not None:
            status, source = device.figure(figure).status, device.figure(figure).source
        if status == "example":
            note = f"{device.name} is one documented part, not the family: ask yours with GetCoreMemSize."
        elif figure == "smem_per_block_kib" and (reserved_bytes := device.target.reserved_smem_per_block_bytes):
            note = f"CUDA keeps {format_bytes(reserved_bytes)} of the SM's shared memory for each block."
        yield StorageFit(device.name, storage, limit, used_bytes, capacity_bytes, status, source, note)
