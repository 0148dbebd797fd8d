"""What the editor shows on a kernel's own lines: a short hint at the end, and a mark for each finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.sizes import counted, format_bytes

_MOST_PHRASES = 4  # on one line, for one device


def place_of(report: KernelReport) -> str:
    return (report.device or report.target).name


def by_place(reports: Sequence[KernelReport]) -> dict[str, list[KernelReport]]:
    """The reports of each device: one for each launch."""
    return {place: [each for each in reports if place_of(each) == place] for place in map(place_of, reports)}


def _phrases(report: KernelReport) -> Iterator[tuple[int, str]]:
    if report.status == "refused":  # what was decided before the refusal never comes to anything
        return
    for buffer in report.buffers:
        size = format_bytes(buffer.bytes) + f" × {buffer.versions} versions" * (buffer.versions > 1)
        yield buffer.line, f"{size} of scratch" if buffer.kind == "scratch" else size
    for layout in report.layouts:
        if layout.scope == "fragment" and layout.size:
            yield layout.line, f"{counted(layout.size, 'element')} a thread"
    for loop in report.loops:
        stages = f", {counted(loop.stages, 'stage')}" * (loop.schedule != "sequential")
        yield loop.line, loop.schedule + stages
    for gemm in report.gemms:
        warps = ", {} × {} warps".format(*gemm.warp_partition) if gemm.warp_partition else ""
        yield gemm.line, gemm.instruction + warps
    yield from ((copy.line, copy.instruction) for copy in report.copies)
    for access in report.accesses:
        if access.instruction not in ("LDSM", "STSM"):
            yield access.line, f"{access.vector_bytes} B a thread"
        if access.is_wasteful:
            yield access.line, f"{access.cost} ({access.fewest} would do)"


def _hints(reports: Sequence[KernelReport]) -> dict[int, str]:
    phrases: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for line, phrase in (pair for report in reports for pair in _phrases(report)):
        phrases[line][phrase] = None
    return {line: ", ".join(list(each)[:_MOST_PHRASES]) for line, each in phrases.items() if line}


def hints(reports: Sequence[KernelReport]) -> dict[int, str]:
    """By line. Where two devices differ, both hints are given."""
    each_place = [_hints(each) for each in by_place(reports).values()]
    lines = sorted({line for found in each_place for line in found})
    return {line: " | ".join(dict.fromkeys(found.get(line, "–") for found in each_place)) for line in lines}


def marks(reports: Sequence[KernelReport]) -> list[dict[str, object]]:
    """As the editor takes them. A finding names its device if it does not hold on both."""
    places = by_place(reports)
    found: list[dict[str, object]] = []
    for finding in dict.fromkeys(each for report in reports for each in report.findings if each.line):
        holds_on = [place for place, each in places.items() if any(finding in report.findings for report in each)]
        where = f"On {holds_on[0]}: " * (len(holds_on) < len(places))
        message = where + finding.message + f" Fix: {finding.fix}" * bool(finding.fix)
        severity = "info" if finding.severity == "note" else finding.severity
        found.append({"line": int(finding.line or 0), "severity": severity, "message": message})
    return found
