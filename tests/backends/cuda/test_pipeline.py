"""What holds for every pass."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

import grimp
import pytest

from tilemodel.api.examples import EXAMPLES
from tilemodel.backends.cuda.pipeline import PASSES, lower
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target
from tilemodel.hardware.versions import DEFAULT_VERSION
from tilemodel.ir.tree import descend


def contents(lowered):
    values = lowered._asdict()
    tables = {name: dict(value) if isinstance(value, Mapping) else value for name, value in values.items()}
    return tables, [(node, node.statement, list(node.body), node.trips) for node in descend(lowered.body)]


@pytest.mark.parametrize("example", ["gemm", "staged_gemm", "column_sums", "attention"])
@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_no_pass_changes_what_it_or_an_earlier_pass_was_given(example, target):
    (kernel,) = SourceFile(EXAMPLES[f"example:{example}"]).read(None, {}, AssumedDevice(get_target(target))).kernels
    first, *others = PASSES
    lowered, seen = lower(kernel, get_target(target), DEFAULT_VERSION, stop_after=first), []
    for name in others:
        seen.append((lowered, contents(lowered)))
        lowered = PASSES[name](lowered)
    assert lowered.placement.buffers
    assert all(contents(given) == before for given, before in seen)


def test_the_back_ends_have_no_import_circle():
    """grimp, on which import-linter is built, also sees imports inside functions and those made only for types."""
    graph = grimp.build_graph("tilemodel", cache_dir=None)
    modules = graph.find_descendants("tilemodel.backends")
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    assert set(TopologicalSorter(imports).static_order()) == modules
