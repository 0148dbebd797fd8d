from tests.oracle.checks import inventory
from tests.oracle.checks.extract import Site, cpp_sites, python_sites

CPP = """
namespace tl {
// ICHECK(in_a_comment);
Stmt Fill::Lower(int rank) {
  if (rank > 2) { LOG(FATAL) << "too many; " "axes"; }
  const char *text = "ICHECK(in_a_string) {";
  ICHECK_EQ(rank, 2)
      << "not a matrix";
}
}
"""


def test_checks_are_found_with_their_function_and_words():
    assert [site[1:] for site in cpp_sites("fill.cc", CPP)] == [
        (5, "Lower", 'LOG(FATAL) << "too many; axes"'),
        (7, "Lower", 'ICHECK_EQ(rank, 2) << "not a matrix"'),
    ]
    source = "def fill(x):\n    assert x, 'empty'\n    try: pass\n    except OSError: raise\n    raise ValueError(x)"
    assert [(site.line, site.function) for site in python_sites("fill.py", source)] == [(2, "fill"), (5, "fill")]


def test_a_check_in_no_class_is_a_fault_and_so_is_one_more_in_a_known_file():
    stranger = Site("src/novel/pass.cc", 1, "Run", "ICHECK(x)")
    added = Site("src/op/scan.cc", 1, "Run", "ICHECK(x)")
    faults = list(inventory.faults("0.1.15", inventory.classify([stranger, added])))
    assert f"in no class: {stranger}" in faults
    assert any(fault.startswith("src/op/scan.cc has 1 unreachable") for fault in faults)
