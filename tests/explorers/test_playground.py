"""What the playground does with what is typed into it."""

import html
import json
import re

import pytest

from tilemodel.api.examples import GEMM, SOFTMAX
from tilemodel.explorers.playground import EXPLORER, answer
from tilemodel.explorers.playground.arguments import read_arguments

WITHOUT_IMPORTS = GEMM[GEMM.index("@tilelang") :]
FIXED_STAGES = GEMM.replace("num_stages=3, ", "").replace("num_stages=num_stages", "num_stages=9")
ALL_LITERALS = re.sub(r"block_[MNK]=\d+,\s+", "", FIXED_STAGES).replace("block_K", "32").replace("block_M", "128")
ALL_LITERALS = ALL_LITERALS.replace("block_N", "128")


def render(**settings):
    return EXPLORER.render(EXPLORER.texts(settings))


def view(unfolded=(), hurry=False, **settings):
    return json.loads(answer(json.dumps({"texts": EXPLORER.texts(settings), "unfolded": unfolded, "hurry": hurry})))


def line_of(words, source=GEMM):
    return next(number for number, line in enumerate(source.splitlines(), 1) if words in line)


def hint(shown, words, source=GEMM):
    return next(each["hint"] for each in shown["hints"] if each["line"] == line_of(words, source))


def controls(shown):
    return {each["name"]: (each["text"], each["origin"]) for each in shown["controls"]}


def first_button(shown):
    return json.loads(html.unescape(re.search(r'data-texts="([^"]*)"', shown["report"])[1]))


@pytest.mark.parametrize(
    "typed",
    [
        "block_K=64 num_stages=2 dtype=bfloat16",
        "block_K=64,num_stages=2, dtype='bfloat16',",
        'block_K = 64 , num_stages =2 dtype= "bfloat16"',
        "--set block_K=64 --set=num_stages=2 --set 'dtype=bfloat16'",
        "tilemodel explain my_kernel.py --set block_K=64 --set num_stages=2 --set dtype=bfloat16",
        "block_K=64;num_stages=2; dtype=bfloat16",
        'settings={"block_K": 64, "num_stages": 2, "dtype": "bfloat16"}',
        'block_K=16 stages=4 dtype=bfloat16 M=1 block_K="64" num_stages=2 M=""',
    ],
)
def test_arguments_are_taken_however_they_are_worded(typed):
    assert read_arguments(typed, GEMM).settings == {"block_K": "64", "num_stages": "2", "dtype": "bfloat16"}
    assert "65,536 B dynamic" in render(arguments=typed)  # two versions of two tiles of 128 x 64 two-byte elements


def test_values_with_commas_and_quotation_marks_outlast_tidying():
    given = read_arguments("""shape=(1, 2), pair=3,4 configs={"a": 'b=1 c'} --device RTX 4090""", "")
    assert given.settings == {"shape": "(1, 2)", "pair": "3,4", "configs": """{"a": 'b=1 c'}"""}
    assert given.options == {"device": "RTX 4090"}
    assert read_arguments(str(given), "") == given


def test_the_flags_that_messages_name_overrule_the_menus():
    shown = view(source=GEMM + SOFTMAX, arguments="--function matmul --target sm_80", function="softmax")
    assert "on sm_80" in shown["verdict"]
    assert "block_K" in controls(shown)


def test_each_line_has_its_hint():
    shown = view()
    assert hint(shown, "A_s = ") == "8 KiB × 3 versions"  # 128 x 32 two-byte elements
    assert hint(shown, "acc = ") == "128 elements a thread"  # 128 x 128 over 128 threads
    assert hint(shown, "T.Pipelined") == "pipelined, 3 stages"
    assert hint(shown, "T.copy(A[") == "CPAsync, 16 B a thread"
    assert "mma" in hint(shown, "T.gemm").lower()


def test_a_line_its_row_and_its_box_share_a_number():
    tags = re.findall(rf'<(\w+)[^>]* data-line="{line_of("A_s = ")}"', view()["report"])
    assert {"tr", "rect", "summary"} <= set(tags)


def test_the_layouts_the_accesses_and_the_time_are_there():
    report = view()["report"]
    assert all(heading in report for heading in ("Layouts", "Memory accesses", "Time: about"))


def test_a_finding_is_marked_and_linked():
    shown = view(arguments="block_K=64 num_stages=4")
    assert (line_of("A_s = "), "error") in [(mark["line"], mark["severity"]) for mark in shown["marks"]]
    assert 'href="../book/reference/errors.html#shared-memory-overflow"' in shown["report"]


def test_a_syntax_error_is_marked_and_leaves_the_rest_alone():
    shown = view(source=GEMM.replace("T.clear(acc)", "T.clear(acc) 1"))
    assert [mark["line"] for mark in shown["marks"]] == [line_of("T.clear")]
    assert "syntax error" in shown["verdict"]
    assert not {"controls", "functions", "arguments", "report", "hints"} & shown.keys()


def test_only_the_pictures_that_are_unfolded_are_drawn():
    drawn = re.findall(r"<details open><summary[^>]*>(\w+)|</summary>(?!</details>)", view(["acc"])["report"])
    assert drawn == ["acc", ""]


def test_in_a_hurry_a_failure_comes_before_the_search_for_its_fix():
    first, second = (view(hurry=hurry, arguments="block_K=64 num_stages=4") for hurry in (True, False))
    assert first["verdict"] == second["verdict"]
    assert [(each["isPartial"], "Apply" in each["report"]) for each in (first, second)] == [
        (True, False),
        (False, True),
    ]
    assert view(hurry=True) == view()


def test_the_kernels_are_a_menu_and_a_stale_choice_gives_the_first():
    assert view(source=GEMM + SOFTMAX)["functions"] == ["matmul", "softmax"]
    assert view(source=GEMM + SOFTMAX, function="softmax")["function"] == "softmax"
    assert view(source=SOFTMAX, function="matmul")["function"] == "softmax"


def test_controls_say_where_values_came_from_and_keep_a_calls_values():
    source = GEMM + "\nmatmul(M=512, block_K=16)\n"
    shown = view(source=source)
    assert (controls(shown)["M"], controls(shown)["N"]) == (("512", "call"), ("4096", "default"))
    changed = controls(view(source=source, arguments=f"{shown['pinned']} num_stages=2"))
    assert (changed["M"][0], changed["num_stages"]) == ("512", ("2", "set"))
    assert "with a guess for" in view(source=GEMM.replace("M=4096, N=4096", "M, N=4096"))["verdict"]


@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ({"arguments": "block_K=64 stages=4"}, "arguments"),
        ({"source": GEMM + "\nmatmul(block_K=64, num_stages=4)\n"}, "arguments"),
        ({"source": ALL_LITERALS}, "source"),
        ({"source": ALL_LITERALS[ALL_LITERALS.index("@tilelang") :], "compare": "A100 SXM4 80GB"}, "source"),
    ],
)
def test_the_first_suggestion_makes_the_kernel_work(settings, changed):
    shown = view(**settings)
    assert "does not fit" in shown["verdict"]
    shown["report"] = shown["report"][shown["report"].index("The nearest settings") :]
    assert list(first_button(shown)) == [changed]
    assert "tm-bad" not in view(**settings | first_button(shown))["verdict"]


def test_two_devices_get_a_verdict_each_and_hints_that_differ():
    shown = view(compare="H100 SXM", arguments="block_K=64 num_stages=4")
    assert re.findall("tm-verdict tm-(\\w+)", shown["verdict"]) == ["bad", "good"]  # 128 KiB, against 99 and 227
    assert re.fullmatch(r"CPAsync.* \| BulkLoad", hint(shown, "T.copy(A["))
    assert hint(shown, "A_s = ") == "16 KiB × 4 versions"
    assert any(mark["message"].startswith("On RTX 4090: A block needs") for mark in shown["marks"])


@pytest.mark.parametrize("indent", ["", "    "])
def test_missing_imports_are_assumed_with_a_note_and_no_line_moves(indent):
    source = re.sub("(?m)^", indent, WITHOUT_IMPORTS)
    shown = view(source=source)
    assert "lowers and fits" in shown["verdict"]
    assert "import tilelang.language as T" in shown["report"]
    assert hint(shown, "A_s = ", source) == "8 KiB × 3 versions"
    added = view(**first_button(shown))
    assert "lowers and fits" in added["verdict"]
    assert "Assumed, because" not in added["report"]


def test_a_pasted_error_is_explained_even_beside_a_broken_kernel():
    shown = view(source="(", error="Failed to set the allowed dynamic shared memory size to 131072")
    assert "errors.html#shared-memory-overflow" in shown["causes"]
    assert "No known message" in view(error="the cat sat on the mat")["causes"]


def test_typed_text_stays_text():
    markup = "<img src=x onerror=alert(1)>"
    raising = GEMM.replace("    @T.prim_func", f"    raise ValueError('{markup}')\n    @T.prim_func")
    for shown in (view(source=raising), *(view(**{knob.name: markup}) for knob in EXPLORER.knobs)):
        assert "<img" not in shown["verdict"] + shown.get("report", "") + shown["causes"]
    assert "&lt;img" in view(source=raising)["report"]


def test_a_notebook_quotes_the_lines_with_their_hints():
    source = GEMM.replace("num_stages=num_stages):", "num_stages=num_stages):  # <b>hot</b>")
    assert "# &lt;b&gt;hot&lt;/b&gt;  ← pipelined, 3 stages" in render(source=source)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"arguments": "block_M"}, "NAME=VALUE"),
        ({"arguments": "dtype='half"}, "quotation"),
        ({"arguments": "M=(1"}, "brackets"),
        ({"arguments": "--colour red"}, "unknown option"),
        ({"arguments": "M=1 " * 9999}, "limit"),
        ({"arguments": "block_Q=1"}, "block_"),
        ({"device": "RTX 9"}, "nearest"),
        ({"source": ""}, "no kernel"),
        ({"source": "def broken(:"}, "ine 1"),
    ],
)
def test_bad_input_is_explained_in_place(settings, words):
    for shown in (render(**settings), view(**settings)["verdict"]):
        assert "tm-bad-input" in shown
        assert words in shown


def test_pasted_text_is_never_taken_for_a_path(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text(GEMM)
    assert "tm-bad-input" in render(source=str(path))
