"""What import-linter's layers cannot see."""

import ast
import graphlib
from pathlib import Path

import grimp
import pytest

import tilemodel


def test_no_modules_import_each_other_in_a_circle_even_for_types_or_inside_functions():
    graph = grimp.build_graph("tilemodel", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" is imported by ".join(circle.args[1]))


def test_type_checkers_see_the_public_names_where_python_finds_them():
    stub = ast.parse(Path(tilemodel.__file__).with_suffix(".pyi").read_text())
    homes = {name.asname: node.module for node in stub.body if isinstance(node, ast.ImportFrom) for name in node.names}
    assert homes == {name: f"tilemodel.{module}" for name, module in tilemodel._HOMES.items()}
