"""Pictures of one warp's request: over the banks of shared memory, or the sectors of global memory.

Each takes `addresses`, from a lane to its first byte, and the bytes that a lane moves.
"""

from collections.abc import Iterator

from tilemodel.api.kernel.memory import Access
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.sizes import counted
from tilemodel.explorers import kit
from tilemodel.explorers.kit import palette, svg
from tilemodel.models.accesses import rules
from tilemodel.models.accesses.rules import BANK_BYTES, BANKS, LINE_BYTES, SECTOR_BYTES, Addresses

_LEFT, _TOP = 62, 30
_ROW = 11
_SMALL_FONT = 10
_QUARTER = 8  # lanes that share a colour
_LANE_COLOURS = {f"lanes {n * _QUARTER} to {(n + 1) * _QUARTER - 1}": palette.series_colour(n) for n in range(4)}


def request_picture(access: Access) -> Markup:
    """Whichever picture suits `access`. Nothing, if its addresses are not known."""
    draw = bank_picture if access.scope == "shared" else sector_picture
    return draw(access.addresses, access.vector_bytes) if access.addresses else join()


def bank_picture(addresses: Addresses, vector_bytes: int) -> Markup:
    """A row for each wavefront, a column for each bank. Words that want the same bank queue downwards."""
    pitch = (svg.WIDTH - _LEFT - 1) / BANKS
    cells, used = [], 0
    for phase in rules.phases(addresses, vector_bytes):
        wanted: dict[int, list[int]] = {}
        for lane, start in phase.items():
            for word in sorted(rules.units_touched({lane: start}, vector_bytes, BANK_BYTES)):
                wanted.setdefault(word, []).append(lane)
        depths = [0] * BANKS
        for word, lanes in wanted.items():
            bank = word % BANKS
            x, y = _LEFT + bank * pitch, _TOP + (used + depths[bank]) * _ROW
            cells.append(_piece(x, y, pitch, lanes, f"bank {bank}, byte {word * BANK_BYTES:,}"))
            depths[bank] += 1
        used += max(depths)
    ticks = [(_LEFT + (bank + 0.5) * pitch, bank) for bank in (*range(0, BANKS, 4), BANKS - 1)]
    names = [str(row + 1) for row in range(used)]
    alt = f"{len(addresses)} lanes of {vector_bytes} bytes each over 32 banks: {counted(used, 'wavefront')}."
    picture = svg.picture(_TOP + used * _ROW + 2, _grid("wavefront", names, "bank", ticks), cells, alt=alt)
    return join(picture, kit.legend(_LANE_COLOURS))


def sector_picture(addresses: Addresses, vector_bytes: int) -> Markup:
    """A row for each 128-byte line that is touched. A sector that is moved is grey, under the bytes that are wanted."""
    scale = (svg.WIDTH - _LEFT - 1) / LINE_BYTES
    lines = sorted(rules.units_touched(addresses, vector_bytes, LINE_BYTES))

    def corner(byte: int) -> tuple[float, float]:
        return _LEFT + byte % LINE_BYTES * scale, _TOP + lines.index(byte // LINE_BYTES) * _ROW

    sectors = sorted(rules.units_touched(addresses, vector_bytes, SECTOR_BYTES))
    moved = [
        svg.box(*corner(sector * SECTOR_BYTES), SECTOR_BYTES * scale - 1, _ROW - 1, palette.GREY, fill_opacity=0.45)
        for sector in sectors
    ]
    wanted: dict[int, list[int]] = {}
    for lane, start in addresses.items():
        wanted.setdefault(start, []).append(lane)
    cells = [
        _piece(*corner(start), min(vector_bytes, LINE_BYTES - start % LINE_BYTES) * scale, lanes, f"byte {start:,}")
        for start, lanes in wanted.items()
    ]
    ticks = [(_LEFT + byte * scale, byte) for byte in range(0, LINE_BYTES, SECTOR_BYTES)]
    grid = _grid("line at", [f"{line * LINE_BYTES:,}" for line in lines], "byte in the line", ticks)
    alt = f"{len(addresses)} lanes of {vector_bytes} bytes each touch {len(sectors)} sectors of 32 bytes."
    picture = svg.picture(_TOP + len(lines) * _ROW + 2, grid, moved, cells, alt=alt)
    is_wasteful = len(sectors) * SECTOR_BYTES > len(wanted) * vector_bytes
    return join(picture, kit.legend(_LANE_COLOURS | ({"moved, but not wanted": palette.GREY} if is_wasteful else {})))


def _piece(x: float, y: float, width: float, lanes: list[int], place: str) -> Markup:
    """Bytes that these lanes want, numbered by the first of them where there is room."""
    colour, tip = palette.series_colour(lanes[0] // _QUARTER), f"{place}: lane {', '.join(map(str, lanes))}"
    ink = palette.text_colour_on(colour)
    middle = x + width / 2 - 0.4, y + _ROW / 2 - 0.5
    number = svg.label(*middle, lanes[0], anchor="middle", fill=ink, font_size=7, class_="tm-fine")
    return join(svg.box(x, y, width - 0.8, _ROW - 1, colour, tip=tip), width > 9 and number)


def _grid(down: str, rows: list[str], across: str, ticks: list[tuple[float, int]]) -> Iterator[Markup]:
    yield svg.label(0, _TOP - 8, down, font_size=_SMALL_FONT)
    yield svg.label((_LEFT + svg.WIDTH) / 2, 7, across, anchor="middle", font_size=_SMALL_FONT)
    texts = [svg.label(x, _TOP - 8, value, anchor="middle") for x, value in ticks]
    for row, name in enumerate(rows):
        y = _TOP + row * _ROW
        yield svg.box(_LEFT, y, svg.WIDTH - _LEFT - 1.8, _ROW - 1, palette.GREY, fill_opacity=0.12)
        texts.append(svg.label(_LEFT - 5, y + _ROW / 2, name, anchor="end"))
    yield tag("g", texts, font_size=_SMALL_FONT, opacity=0.85)
