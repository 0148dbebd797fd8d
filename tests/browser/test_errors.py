"""The index of errors: its box, and the anchors that reports link to."""

from book.tools.errors import codes

SHOWN = ".tm-messages li:visible"


def test_every_code_has_its_anchor_and_the_box_leads_to_a_fix(visit):
    page = visit.open("reference/errors")
    assert page.evaluate("(codes) => codes.filter((code) => !document.getElementById(code))", codes()) == []

    page.fill(".tm-error-box", "Traceback:\nInternalError: Layout infer conflict between s and p in\n  T.Parallel loop")
    page.locator(f"{SHOWN} a").click()  # of which there must be just one
    assert "FullRow" in page.locator("p:target + p").inner_text()

    for typed, found in (("descriptor initialize", ["tma-descriptor"]), ("bank-conf", ["bank-conflict"]), ("qqq", [])):
        page.fill(".tm-error-box", typed)
        rows = page.locator(SHOWN).all_inner_texts()
        assert len(rows) == len(found) and all(map(str.__contains__, rows, found))
    assert "No known message" in page.locator(".tm-error-count").inner_text()
