"""The kernels that show the compiler's own faults, taken from the file that the corpus records."""

from pathlib import Path

from tests.oracle.excerpts import Excerpt

FAULTS = Path(__file__).parents[2] / "oracle" / "kernels" / "faults.py"
FUNCTIONS = ("dropped_mma", "unchecked_tma", "fp8_on_ampere", "causal_loop", "odd_row", "column_sums")

EXCERPTS = {
    name: Excerpt(FAULTS.read_text, keep=(rf"^@.*\ndef {name}\(.*(?:\n+ .*)+",), language="python")
    for name in FUNCTIONS
}
