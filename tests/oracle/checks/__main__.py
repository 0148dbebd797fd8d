"""Hold the table of checks to the installed TileLang: each kernel fails with its message, and lowers once it is fixed.

Then hold the inventory to its source: `--write` records the counts, and `--list CLASS` prints the checks of one class.
Give words instead to try only the kernels whose code or message has one of them.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import tilelang

from tests.oracle.checks import inventory
from tests.oracle.checks.extract import sites
from tests.oracle.recorders.kernel_files import traced
from tilemodel.models.checks import compiler_checks


@contextmanager
def redirected_stderr(file):
    kept = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)


def error_of(source, target, path):
    path.write_text(source)
    try:
        with traced({"file": path, "function": "example", "args": {}, "target": target}) as lower:
            lower()
    except Exception as error:  # the compiler refuses with many exception types
        return f"{type(error).__name__}: {error}"
    return ""


def faults(check, stem):
    error = error_of(check.source, check.target, stem.with_suffix(".py"))
    if not check.matches(error) if check.stage == "lowering" else error:
        yield f"the kernel gives: {error or 'no error'}"
    if error := error_of(check.fixed_source, check.target, stem.with_name(f"{stem.name}_fixed.py")):
        yield f"the fixed kernel gives: {error}"


def table_faults(installed, words):
    found = []
    checks = [check for check in compiler_checks() if installed in (check.releases or [installed])]
    checks = [check for check in checks if any(word in f"{check.code} {check.message}" for word in words or [""])]
    with tempfile.TemporaryDirectory() as folder:
        for number, check in enumerate(checks):
            stem = Path(folder, f"check_{number}")
            found += [f"{check.code} ({check.message}): {fault}" for fault in faults(check, stem)]
    print(f"checks on {installed}: {len(checks)} kernels tried, and their fixes")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--list", choices=inventory.CLASSES)
    options, installed, found = parser.parse_args(), version("tilelang"), []
    if not options.words:
        classed = inventory.classify(sites(Path(tilelang.__file__).parent))
        if options.list:
            print(*(site for site, kind in classed if kind == options.list), sep="\n")
            return 0
        if options.write:
            inventory.write(installed, classed)
        found += inventory.faults(installed, classed)
        print(f"checks on {installed}: {dict(Counter(kind for _, kind in classed))}")
    with open(os.devnull, "w") as nowhere, redirected_stderr(nowhere):  # the compiler's C++ logs every refusal
        found += table_faults(installed, options.words)
    for fault in found:
        print(" ".join(fault.split())[:400])
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
