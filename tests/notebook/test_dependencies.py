import pytest

from tilemodel.notebook.dependencies import needed_cells


@pytest.mark.parametrize(
    ("sources", "needed"),
    [
        (["a = 1", "b = 2", "a"], [0]),
        (["a = 1", "b = a", "c = 3", "b"], [0, 1]),
        (["import math", "from math import pi as half_turn", "half_turn"], [1]),
        (["a = 1", "def f(a):\n    return a", "f(2)"], [1]),  # a parameter is not the global of its name
        (["a = 1", "[a for a in range(3)]"], []),
        (["def f():\n    return late", "late = 1", "f()"], [0, 1]),
        (["a = 1", "a += 1"], [0]),
        (["a = 1", "a = 2", "a"], [0, 1]),
        (["a = {}", "a['key'] = 1", "print(a)", "a"], [0, 1]),
        (["a = []", "for n in range(3):\n    a.append(n)", "a"], [0, 1]),
        (["a = []\ndef add(n):\n    a.append(n)", "add(1)", "a"], [0, 1]),
        (["import tilemodel as tm", "tm.list_devices()", "tm.carve"], [0]),
        (["def f():\n    pass", "score(f, 'name')", "f()"], [0]),
        (["def f(:\n    pass", "g = (", "h = (", "f(h)"], [0, 2]),
        (["def f(:\n    pass\nscore(f)", "score"], []),
    ],
)
def test_a_cell_needs_those_that_define_or_change_what_it_uses(sources, needed):
    assert needed_cells(sources)[-1] == needed


def test_a_cell_never_needs_a_later_one():
    assert needed_cells(["a", "a = 1"]) == [[], []]
