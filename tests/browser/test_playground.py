"""The playground, live in Chromium. The tests of drafts and links run with a Python that never answers."""

import base64
import json
import zlib
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.reading import control, illegible_parts, in_both_browsers, replace_text
from tilemodel.api.examples import GEMM, SOFTMAX

MINE = "# my own kernel <img src=x onerror=alert(1)>"
STORED = {path.stem: "#" + path.read_text().strip().partition("#")[2] for path in Path(__file__).parent.glob("links/*")}
_DROP = """text => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "dropped.py"));
  const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
  document.querySelector(".cm-content").dispatchEvent(event);
}"""


def editor(page):
    return page.locator(".tm-playground .cm-content")


def paste(page, text):
    replace_text(editor(page), text)


def button(page, name):
    return page.locator(".tm-playground").get_by_role("button", name=name).first


def verdict(page):
    return page.locator('.tm-playground[aria-busy="false"] .tm-verdicts')


def link_to(texts):
    return "#format=2&playground=" + base64.urlsafe_b64encode(zlib.compress(json.dumps(texts).encode())).decode()


def follow(page, fragment):
    page.evaluate("link => { location.hash = link }", fragment)


@in_both_browsers
def test_a_kernel_is_read_marked_changed_and_fixed(visit):
    page = visit.open("playground")
    expect(verdict(page)).to_contain_text("lowers and fits")
    expect(verdict(page)).to_be_in_viewport(ratio=1)
    text, report = (page.locator(part).bounding_box() for part in (".tm-text", ".tm-report"))
    assert text["x"] + text["width"] <= report["x"] + 1 and text["width"] + report["width"] > 1100

    allocation = page.locator(".cm-line", has_text="A_s = T.alloc_shared")
    expect(allocation).to_have_attribute("data-hint", "8 KiB × 3 versions")
    allocation.hover()
    expect(page.locator("rect.tm-linked")).to_contain_text("A_s")
    expect(page.locator("tr.tm-linked").first).to_contain_text("A_s")
    page.locator(".tm-output tr", has_text="gemm 128x128x32").hover()
    expect(page.locator(".tm-lit-line")).to_contain_text("T.gemm")

    page.get_by_role("textbox", name="num_stages", exact=True).fill("9")
    expect(verdict(page)).to_contain_text("does not fit")
    expect(control(page, "arguments")).to_have_value("num_stages=9")
    expect(allocation.locator(".cm-lintRange-error").first).to_be_visible()
    button(page, "Apply").click()
    expect(verdict(page)).to_contain_text("lowers and fits")

    picture = page.locator(".tm-output details", has_text="acc: ").locator("svg").first
    page.locator(".tm-output summary", has_text="acc: ").press("Enter")
    expect(picture).to_be_visible()
    expect(page.locator(".tm-output summary", has_text="acc: ")).to_be_focused()
    editor(page).press("Control+Home")
    page.keyboard.type("(")  # half a line leaves the report in its place
    expect(verdict(page)).to_contain_text("Line 1: syntax error")
    expect(page.locator(".tm-output")).to_have_attribute("inert", "")
    page.keyboard.press("Backspace")
    expect(verdict(page)).to_contain_text("lowers and fits")
    expect(picture).to_be_visible()

    paste(page, "#\n" * 200 + SOFTMAX + "#\n" * 200)  # to which the last kernel's arguments do not apply
    expect(verdict(page)).to_contain_text("softmax on RTX 4090")
    expect(page.locator(".cm-line[data-hint]").first).to_be_in_viewport()
    editor(page).press("Control+f")
    page.keyboard.type("import tilelang\n")
    expect(page.locator(".cm-searchMatch-selected")).to_be_in_viewport()

    page.evaluate(_DROP, SOFTMAX + GEMM)
    expect(control(page, "function").locator("option")).to_have_text(["softmax", "matmul"])
    control(page, "function").select_option("matmul")
    control(page, "compare").select_option("H100 SXM")
    expect(verdict(page).locator(".tm-verdict")).to_have_count(2)

    page.get_by_text("Explain an error message").first.click()
    control(page, "error").fill("Failed to set the allowed dynamic shared memory size to 131072")
    expect(page.locator(".tm-causes a").first).to_have_text("shared-memory-overflow")
    assert illegible_parts(page.locator(".tm-playground")) == {}

    follow(page, STORED["format1"])
    expect(verdict(page)).to_contain_text("A100 SXM4 80GB (sm_80): lowers and fits")
    page.locator(".tm-output .tm-calls").scroll_into_view_if_needed()  # at a phone's width
    expect(verdict(page)).to_be_in_viewport()


@in_both_browsers
def test_text_is_never_lost(visit):
    page = visit.without_explorers().open("playground")
    paste(page, MINE)
    page.reload()
    expect(editor(page)).to_have_text(MINE)
    follow(page, "#reading-the-report")
    page.reload()
    expect(editor(page)).to_have_text(MINE)

    button(page, "Softmax").click()
    expect(editor(page)).to_contain_text("def softmax")
    editor(page).press("Control+z")
    expect(editor(page)).to_have_text(MINE)
    button(page, "Attention").click()
    visit.open("reference/explorers")
    visit.open("playground")
    page.get_by_label("Your drafts").select_option(index=1)
    expect(editor(page)).to_have_text(MINE)

    editor(page).press("Control+z")  # back to the example, which must not overwrite the draft
    expect(editor(page)).to_contain_text("def attention")
    page.get_by_label("Your drafts").select_option(index=1)
    expect(editor(page)).to_have_text(MINE)

    other = page.context.new_page()  # it takes up the same draft, and both tabs then edit it
    other.goto(page.url)
    expect(editor(other)).to_have_text(MINE)
    for tab, name in ((other, "theirs"), (page, "ours")):
        editor(tab).press("Control+End")
        tab.keyboard.type(f" def {name}")

    paste(page, SOFTMAX + "# changed")  # over the whole of a draft
    editor(page).press("Control+a")
    page.keyboard.press("Delete")
    page.reload()
    expect(page.get_by_label("Your drafts").locator("option")).to_contain_text(["3 kept", "softmax", "ours", "theirs"])


@in_both_browsers
def test_links_show_their_own_text_at_once_and_leave_drafts_alone(visit):
    page = visit.without_explorers().open("playground", STORED["format1"])
    expect(editor(page)).to_contain_text("def softmax")
    expect(page.locator(".tm-verdict")).to_have_count(0)
    expect(control(page, "arguments")).to_have_value("M=512, N=1024")

    paste(page, MINE)
    button(page, "Copy link").click()
    expect(page.locator(".tm-status")).to_contain_text("Link copied")
    page.get_by_text("Explain an error message").first.click()
    control(page, "error").press("Control+v")
    expect(control(page, "error")).not_to_have_value("")
    packed = control(page, "error").input_value().partition("#format=2&playground=")[2]
    assert json.loads(zlib.decompress(base64.urlsafe_b64decode(packed + "==")))["source"] == MINE

    follow(page, STORED["format2"])
    expect(editor(page)).to_contain_text("def softmax")
    expect(control(page, "device")).to_have_value("A100 SXM4 80GB")
    page.go_back()
    expect(editor(page)).to_have_text(MINE)

    whole = STORED["format2"]
    bad_links = [
        (whole[:-3], "cut short"),
        (link_to({"source": " " * 2**24}), "limit of 1 MiB"),
        (whole[: len(whole) // 2], "cut short"),
        ("#format=3&playground=", "formats 1 and 2"),
        (link_to({"source": 1}), "changed on its way"),
    ]
    for fragment, words in bad_links:
        follow(page, fragment)
        expect(page.locator(".tm-status")).to_contain_text(words)
        expect(editor(page)).to_have_text(MINE)
    follow(page, STORED["format1"][:300])
    expect(page.locator(".tm-status")).to_contain_text("may have been cut short")


def test_a_bad_file_and_a_full_storage_are_reported_and_lose_nothing(visit):
    page = visit.without_explorers().open("playground")
    paste(page, MINE)
    for contents, words in [(b"\xff\xfe", "not UTF-8"), (b"#" * 300_000, "limit of 256 KiB")]:
        page.locator("[type=file]").set_input_files({"name": "k.py", "mimeType": "text/plain", "buffer": contents})
        expect(page.locator(".tm-status")).to_contain_text(words)
        expect(editor(page)).to_have_text(MINE)

    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') } }")
    paste(page, "# unsaved")
    expect(page.locator(".tm-status")).to_contain_text("not being saved")
    button(page, "Softmax").click()  # Playwright answers no to the question that this raises
    expect(editor(page)).to_have_text("# unsaved")


def test_without_javascript_the_default_kernel_and_its_report_are_there(new_tab, address):
    page = new_tab(java_script_enabled=False)
    page.goto(f"{address}book/playground.html")
    shown = page.locator(".tm-playground").inner_text()
    assert "def matmul" in shown and "lowers and fits" in shown and "Copy link" not in shown
