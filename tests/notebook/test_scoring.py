import json

import pytest

from tilemodel import InputError
from tilemodel.notebook import cases, records, score

AREAS = {
    "judge": "the compiler",
    "scope": "three tiles.",
    "inputs": ["tile", "versions"],
    "rows": [[[[1, 1], 1], 1], [[[2, 4], 2], 16, "Count the versions."], [[[8, 8], 3], 192]],
}
MIXED = AREAS | {"rows": [[[[1, 1], 1], "refused"], [[[2, 4], 2], 16], [[[8, 8], 3], None]]}


@pytest.fixture(autouse=True)
def recorded_areas(tmp_path, monkeypatch):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "toy.json").write_text(json.dumps({"areas": AREAS, "mixed": MIXED}))
    monkeypatch.setattr(records, "RECORDED", tmp_path)


def test_a_rough_rule_names_only_what_it_uses_and_is_shown_its_smallest_miss():
    def area(tile):
        return tile[0] * tile[1]

    assert repr(score(area, "toy.areas")).splitlines() == [
        "area agrees with the compiler in 1 of 3 cases (33.3%).",
        "Range: three tiles.",
        "",
        "Smallest miss: tile=(2, 4), versions=2",
        "  area gives 8",
        "  the compiler gives 16",
        "  Count the versions.",
    ]


def test_an_exact_rule_has_no_miss():
    result = score(lambda **given: given["versions"] * given["tile"][0] * given["tile"][1], "toy.areas")
    assert result.exact
    assert "in all 3 cases (100%)" in repr(result)


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        (lambda tile: tile[2], "raises IndexError: tuple index out of range"),
        (lambda rows: rows, "missing 1 required positional argument: 'rows'"),
        (lambda: None, "returns nothing"),
        (lambda: ..., "returns nothing"),
        (lambda: "1", "gives '1', of type str and not int"),
        (lambda: True, "gives True, of type bool and not int"),
    ],
)
def test_a_broken_rule_is_a_miss_and_not_a_crash(rule, outcome):
    result = score(rule, "toy.areas")
    assert len(result.misses) == 3
    assert outcome in repr(result)


@pytest.mark.parametrize("given", [7, None])
def test_a_type_that_other_answers_have_is_not_blamed(given):
    assert score(lambda: given, "toy.mixed").misses[0].outcome == f"gives {given}"


def test_mistakes_in_the_call_are_named():
    with pytest.raises(InputError, match="without calling it"):
        score(16, "toy.areas")
    with pytest.raises(InputError, match="choose from areas"):
        score(len, "toy.area")


def test_prose_can_look_up_a_recorded_answer():
    assert cases("toy.areas").answer(tile=[8, 8]) == 192
    with pytest.raises(InputError, match="no recorded case"):
        cases("toy.areas").answer(versions=9)
