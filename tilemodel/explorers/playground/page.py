"""The playground in the rendered book: its markup, and the answer that book/_static/playground.js puts into it."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from tilemodel.api.finding_arguments import Argument
from tilemodel.core.errors import InputError
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer
from tilemodel.explorers.kit.page import labelled_control, preset_buttons
from tilemodel.explorers.playground import report
from tilemodel.explorers.playground.arguments import value_text
from tilemodel.explorers.playground.hints import hints, marks
from tilemodel.explorers.playground.question import chosen_function, pasted_file, question_of

Unfolded = Collection[str] | None  # as `details_html` takes it

_STILL = "This is the report for the default kernel. Editing needs JavaScript, or this cell run in JupyterLab."


def _control(argument: Argument) -> dict[str, str]:
    text = "" if argument.origin == "missing" else value_text(argument.value)
    origin = argument.origin
    return {"name": argument.name, "text": text, "origin": origin, "caption": report.ORIGINS.get(origin, "")}


def _explained(explorer: Explorer, values: Mapping[str, Any], unfolded: Unfolded, hurry: bool) -> dict[str, Any]:
    question = question_of(**values)
    is_partial = hurry and any(each.fails for each in question.explain(advice=False).kernels)
    explanation = question.explain(advice=not is_partial)
    arguments = (Argument(name, value, explanation.origins[name]) for name, value in explanation.arguments.items())
    return {
        "verdict": join(report.verdicts(explanation)),
        "report": join(report.live_report(question, explanation, unfolded, is_partial), explorer.calls(values)),
        "isPartial": is_partial,
        "marks": marks(explanation.kernels),
        "hints": [{"line": int(line), "hint": hint} for line, hint in hints(explanation.kernels).items()],
        "controls": [*map(_control, arguments)],
        "arguments": str(question.arguments),
        "pinned": report.pinned(explanation),
    }


def _refused(error: InputError, texts: Mapping[str, str]) -> dict[str, Any]:
    """The cause, on its line if it names one. The controls are left as they are, unless some value is missing.

    A line that is being typed is seldom valid Python, so an error on a line also leaves the report and the hints.
    """
    message = str(error)
    place = re.match(r"the source, line (\d+): (.*)", message)
    headline = "This text cannot be read" if message.startswith("the source") else "These settings cannot be used"
    clear = texts["arguments"] and tag("p", report.button("Clear the arguments", {"arguments": ""}), class_="tm-fix")
    verdict = kit.verdict("bad", headline, f"Line {place[1]}: {place[2]}" if place else message)
    missing = [_control(Argument(name, None, "missing")) for name in getattr(error, "names", ())]
    answer: dict[str, Any] = {"verdict": tag("div", verdict, class_="tm-bad-input", data_line=place and place[1])}
    if place:
        return answer | {"marks": [{"line": int(place[1]), "severity": "error", "message": place[2]}]}
    return answer | {"report": join(clear), "marks": [], "hints": []} | ({"controls": missing} if missing else {})


def view(
    explorer: Explorer, texts: Mapping[str, str], unfolded: Unfolded = None, hurry: bool = False
) -> dict[str, Any]:
    """All that the page shows for these knobs. What is left out of the answer stays as it was.

    The search for settings that work can take seconds. In a `hurry` it is left out, and the answer says so.
    """
    answer: dict[str, Any] = {"causes": report.error_causes(texts["error"], report.BOOK_ROOT)}
    with suppress(InputError):  # which is met again below
        file = pasted_file(texts["source"])
        function = chosen_function(file, texts["function"])
        answer |= {"functions": [*filter(None, dict.fromkeys([*file.functions, function]))], "function": function}
    try:
        return answer | _explained(explorer, explorer.parse(texts), unfolded, hurry)
    except InputError as error:
        return answer | _refused(error, texts)


def still_playground(explorer: Explorer) -> Markup:
    """The default kernel and its report. What needs the script is hidden until that has started."""
    texts = explorer.texts()
    answer = view(explorer, texts)
    menu = Choice("function", "Kernel", answer["functions"], answer["function"])
    knobs = {knob.name: knob for knob in (*explorer.knobs, menu)}

    def control(name: str) -> Markup:
        return labelled_control(knobs[name], str(knobs[name].default), f"playground.{name}")

    def action(name: str, caption: str) -> Markup:
        return tag("button", caption, type="button", data_action=name)

    drafts = tag("label", "Your drafts", for_="playground.drafts"), tag("select", id="playground.drafts")
    toolbar = (
        map(control, ("function", "device", "compare", "tilelang_version")),
        tag("div", drafts, class_="tm-knob tm-drafts"),
        tag(
            "div",
            action("discard", "Discard"),
            action("open", "Open file"),
            action("link", "Copy link"),
            class_="tm-actions",
        ),
        tag("input", type="file", hidden=True, aria_label="A kernel's file"),
    )
    arguments = tag("div", class_="tm-arguments", role="group", aria_label="The kernel's arguments")
    why = (
        tag("summary", "Explain an error message"),
        control("error"),
        tag("div", class_="tm-causes", aria_live="polite"),
    )
    return tag(
        "div",
        tag("div", toolbar, class_="tm-toolbar", hidden=True),
        tag(
            "div",
            tag("div", preset_buttons(explorer), hidden=True),
            tag("p", _STILL, class_="tm-status", role="status"),
            class_="tm-status-bar",
        ),
        tag("div", answer["verdict"], class_="tm-verdicts", role="status"),
        tag("div", tag("pre", texts["source"]), class_="tm-text"),
        tag("div", arguments, control("arguments"), class_="tm-inputs", hidden=True),
        tag(
            "div",
            tag("details", why, class_="tm-why", hidden=True),
            tag("div", answer["report"], class_="tm-output"),
            class_="tm-report",
            role="region",
            aria_label="Report",
            tabindex=0,
        ),
        class_="tm tm-playground mathjax_ignore",
        data_explorer=explorer.name,
        data_defaults=json.dumps(texts),
        role="group",
        aria_label=explorer.title,
    )
