"""The model's side of the table of checks. `make oracle` puts the same kernels to the compiler."""

import pytest

from tilemodel import KernelFile
from tilemodel.hardware.versions import VERSIONS
from tilemodel.models.checks import CompilerCheck, compiler_checks

CHECKS = pytest.mark.parametrize("check", compiler_checks(), ids=lambda check: f"{check.code}: {check.message[:40]}")


def reports(check, source):
    file = KernelFile(text=source)
    for release in check.releases or [version.name for version in VERSIONS]:
        yield file.explain(target=check.target, tilelang_version=release, advice=False).kernel


@CHECKS
def test_the_kernel_gets_the_code(check):
    for report in reports(check, check.source):
        assert check.code in [finding.code for finding in report.findings]
        assert report.status == ("refused" if check.stage == "lowering" else "ok")
        assert report.verdict != "works" or check.stage == "silent"


@CHECKS
def test_the_edit_fixes_it(check):
    for report in reports(check, check.fixed_source):
        assert report.verdict == "works", report.findings
        assert check.code not in [finding.code for finding in report.findings]


@pytest.mark.parametrize(
    ("message", "text", "matches"),
    [
        ("conflict between … in T.Parallel", "log\nError: conflict between s and p in\n   T.Parallel loop", True),
        ("conflict between … in T.Parallel", "in T.Parallel, a conflict between s and p", False),
        ("", "anything", False),
    ],
)
def test_a_message_is_found_by_its_words_in_order(message, text, matches):
    assert CompilerCheck("code", "cause", "fix", "pass", (), message).matches(text) is matches
