"""A check's findings, in the forms that code hosts show beside a diff."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tilemodel import __version__
from tilemodel.api.check.results import PlacedFinding, ProjectCheck
from tilemodel.core.reasons import page_of
from tilemodel.core.report import printable

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _text(finding: PlacedFinding) -> str:
    """A notebook's own lines are JSON, so a finding there is put on its first line, and names the cell."""
    cell = f"Cell {finding.cell}, line {finding.line}: " if finding.cell else ""
    return f"{cell}{finding.message}" + f" Fix: {finding.fix}" * bool(finding.fix)


def _position(finding: PlacedFinding) -> tuple[int, int]:
    return (1, 1) if finding.cell else (finding.line, finding.column)


def _from_here(file: str) -> Path:
    """Hosts want a path from the top of the checkout, which is where a job runs."""
    whole = Path(os.path.abspath(file))
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def _escaped(text: str, more: str = "") -> str:
    """As a workflow command is escaped, so that nothing in a user's text can end it or begin another."""
    return printable("".join(f"%{ord(letter):02X}" if letter in f"%\r\n{more}" else letter for letter in text))


def github_lines(result: ProjectCheck) -> Iterator[str]:
    for finding in result.messages():
        line, column = _position(finding)
        place = {"file": _from_here(finding.file).as_posix(), "line": line, "col": column} if finding.file else {}
        fields = ",".join(
            f"{key}={_escaped(str(value), ':,')}" for key, value in (place | {"title": finding.code}).items()
        )
        yield f"::{_GITHUB_LEVELS[finding.severity]} {fields}::{_escaped(_text(finding))}"


def _sarif_result(finding: PlacedFinding) -> dict[str, Any]:
    # Brackets would make a link, and braces a placeholder.
    text = _text(finding).translate({ord("["): r"\[", ord("]"): r"\]", ord("{"): "{{", ord("}"): "}}"})
    result: dict[str, Any] = {"ruleId": finding.code, "level": finding.severity, "message": {"text": text}}
    if finding.file:
        path, (line, column) = _from_here(finding.file), _position(finding)
        uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column}}
        result["locations"] = [{"physicalLocation": place}]
    return result


def _sarif_rule(code: str) -> dict[str, Any]:
    """`helpUri` must be absolute, and the book may be served from anywhere."""
    return {"id": code, "help": {"text": f"Run `tilemodel why {code}`, or see {page_of(code)} in the book."}}


def sarif_log(result: ProjectCheck) -> dict[str, Any]:
    """A finding with no file is about the run, and GitHub takes no result without a place."""
    messages = result.messages()
    placed = [finding for finding in messages if finding.file]
    notifications = [
        {"level": finding.severity, "message": _sarif_result(finding)["message"], "descriptor": {"id": finding.code}}
        for finding in messages
        if not finding.file
    ]
    rules = [_sarif_rule(code) for code in sorted({finding.code for finding in placed})]
    run = {
        "tool": {"driver": {"name": "tilemodel", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(finding) for finding in placed],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}
