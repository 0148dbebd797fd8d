"""The index of errors: its box, and the anchors that reports link to."""

from book.tools.errors import codes

SHOWN = ".tm-messages li:visible"


def test_a_pasted_error_leads_to_its_fix(visit):
    page = visit.open("reference/errors")
    page.fill(".tm-error-box", "Traceback:\nInternalError: Layout infer conflict between s and p in\n  T.Parallel loop")
    page.locator(f"{SHOWN} a").click()  # of which there must be just one
    assert "FullRow" in page.locator("p:target + p").inner_text()


def test_a_few_words_or_a_code_narrow_the_list(visit):
    page = visit.open("reference/errors")
    for typed, found in (("descriptor initialize", ["tma-descriptor"]), ("bank-conf", ["bank-conflict"]), ("qqq", [])):
        page.fill(".tm-error-box", typed)
        rows = page.locator(SHOWN).all_inner_texts()
        assert len(rows) == len(found) and all(map(str.__contains__, rows, found))
    assert "No known message" in page.locator(".tm-error-count").inner_text()


def test_every_code_has_the_anchor_that_its_findings_name(visit):
    page = visit.open("reference/errors")
    assert page.evaluate("(codes) => codes.filter((code) => !document.getElementById(code))", codes()) == []
