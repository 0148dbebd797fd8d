"""The playground's report, in the parts that the rendered book and the notebook each put together."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from tilemodel.api.explanation import Explanation
from tilemodel.api.kernel.report import KernelReport
from tilemodel.api.suggestions import Suggestion
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.reasons import Finding
from tilemodel.core.report import Table
from tilemodel.core.sizes import counted, format_bytes
from tilemodel.explorers import kit
from tilemodel.explorers.kit.blocks import finding_code
from tilemodel.explorers.memory_map import details_html, headline_html, kernel_html
from tilemodel.explorers.playground.arguments import assignments
from tilemodel.explorers.playground.hints import by_place, hints, place_of
from tilemodel.explorers.playground.question import Question, question_of

BOOK_ROOT = "../"  # from the playground's page
ORIGINS = {
    "guess": "guessed",
    "call": "from call",
    "settings": "from comment",
    "autotuner": "from autotuner",
    "missing": "needed",
}
_LINE_CHARACTERS = 160
_WORST_FIRST = ("refused", "miscompiled", "too big", "unknown", "works")


def button(caption: str, texts: Mapping[str, str], **attributes: object) -> Markup:
    """The page's script sets these knobs when it is clicked."""
    return tag("button", caption, type="button", data_texts=json.dumps(texts), **attributes)


def pinned(explanation: Explanation) -> str:
    """What a call in the file gave. Once any argument is set, `explain` may take the defaults instead."""
    from_call = (name for name, origin in explanation.origins.items() if origin == "call")
    return assignments({name: explanation.arguments[name] for name in from_call})


def verdicts(explanation: Explanation) -> Iterator[Markup]:
    """One for each device: that of its worst launch, with a count of the findings."""
    for reports in by_place(explanation.kernels).values():
        counts = Counter(finding.severity for report in reports for finding in report.findings)
        parts = [counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind]]
        parts += [f"the worst of {len(reports)} launches"] * (len(reports) > 1)
        parts += [f"with a guess for {', '.join(explanation.guessed)}"] * bool(explanation.guessed)
        yield headline_html(min(reports, key=lambda each: _WORST_FIRST.index(each.verdict)), ", ".join(parts))


def _imports_note(question: Question) -> Markup:
    lines = ", ".join(f"`{line}`" for line in question.file.assumed_imports)
    return kit.note(f"Assumed, because the text does not have it: {lines}.") if lines else join()


def _reworded(finding: Finding) -> Finding:
    """A page has no exit status and no pyproject.toml."""
    if finding.code != "rests-on-guess":
        return finding
    message = f"The failure may not be real:{finding.message.partition(':')[2]}"
    return replace(
        finding, message=message, fix=finding.fix and "Type the real values into the fields under the editor."
    )


def _fix(suggestion: Suggestion, question: Question, explanation: Explanation) -> Markup:
    texts = {}
    if suggestion.settings:
        parts = (str(question.arguments), pinned(explanation), assignments(suggestion.settings))
        texts["arguments"] = " ".join(filter(None, parts))
    if suggestion.edits:
        texts["source"] = question.file.with_edits(explanation.function, suggestion.edits)
    change = assignments(suggestion.settings | suggestion.edits)
    notes = [f"takes {format_bytes(suggestion.shared_bytes)}"] if suggestion.shared_bytes else []
    notes += ["edits the source"] * bool(suggestion.edits) + ["spills registers"] * suggestion.spills
    apply = button("Apply", texts, aria_label=f"Apply {change}")
    return tag("p", apply, " ", tag("code", change), notes and f" ({', '.join(notes)})", class_="tm-fix")


def _comparison(reports: Sequence[KernelReport]) -> Iterator[Markup]:
    """For each launch, the two devices' main figures side by side."""
    places = by_place(reports)
    for pair in zip(*places.values(), strict=False):
        summaries = [{"verdict": report.verdict} | dict(report.summary()) for report in pair]
        labels = dict.fromkeys(label for summary in summaries for label in summary)
        rows = [(label, *(summary.get(label) for summary in summaries)) for label in labels]
        yield kit.table_html(Table((pair[0].name, *places), rows))


def live_report(
    question: Question, explanation: Explanation, unfolded: Collection[str] | None, is_partial: bool
) -> Iterator[Markup]:
    """What is wrong and what to change come first, for every launch and device. The details follow."""
    reports = explanation.kernels

    def title(report: KernelReport) -> Markup:
        return kit.heading(report.headline) if len(reports) > 1 else join()

    yield _imports_note(question)
    if question.file.assumed_imports:
        source = "\n".join([*question.file.assumed_imports, "", question.file.text])
        yield tag("p", button("Add the imports", {"source": source}), class_="tm-fix")
    for report in (report for report in reports if report.findings):
        yield join(title(report), kit.finding_list(map(_reworded, report.findings), BOOK_ROOT))
    if is_partial:
        yield kit.heading("Looking for settings that lower and fit…")
    fixes = dict.fromkeys(_fix(each, question, explanation) for report in reports for each in report.suggestions)
    if fixes:
        yield join(kit.heading("The nearest settings that lower and fit"), fixes)
    is_comparison = len({place_of(report) for report in reports}) > 1
    if is_comparison:
        yield from _comparison(reports)
    for report in reports:
        details = join(not is_comparison and kit.facts(dict(report.summary())), details_html(report, unfolded))
        yield tag("section", title(report), details)


def error_causes(error: str, book_root: str | None) -> Markup:
    """What `why` makes of a pasted error message."""
    if not error.strip():
        return join()
    from tilemodel.api.why import why  # with its tables, which most visits never need

    def cause(code: str, text: str, fix: str) -> Markup:
        words = tag("p", kit.prose(text), " ", finding_code(code, book_root))
        return tag("div", words, tag("p", tag("strong", "Fix: "), kit.prose(fix)), class_="tm-finding tm-info")

    found = join(cause(each.code, each.cause, each.fix) for each in why(error).matches)
    return found or kit.note("No known message is in this text. Paste the error's last lines, or the whole log.")


def _hinted_lines(source: str, reports: Sequence[KernelReport]) -> Markup:
    """A notebook's text box has no line numbers, so the lines that the report names are quoted, with their hints."""
    said = {finding.line: "" for report in reports for finding in report.findings} | hints(reports)
    text = "\n".join(
        f"{number:>3}  {line.strip()[:_LINE_CHARACTERS]}" + f"  ← {said[number]}" * bool(said[number])
        for number, line in enumerate(re.split(r"\r\n?|\n", source), 1)
        if number in said
    )
    return join(kit.heading("The lines that are named above"), tag("pre", text)) if text else join()


def notebook_report(error: str, **knobs: str) -> Markup:
    """The whole answer as one picture, for ipywidgets."""
    question = question_of(**knobs)
    explanation = question.explain()
    marks = {name: f" ({ORIGINS[origin]})" for name, origin in explanation.origins.items() if origin in ORIGINS}
    used = ", ".join(f"{name}={value}{marks.get(name, '')}" for name, value in explanation.arguments.items())
    functions = question.file.functions
    return join(
        error_causes(error, None),
        _imports_note(question),
        len(functions) > 1 and kit.note(f"The file's kernels are {', '.join(functions)}."),
        map(kernel_html, explanation.kernels),
        _hinted_lines(question.file.text, explanation.kernels),
        used and kit.note(f"Read with {used}."),
    )
