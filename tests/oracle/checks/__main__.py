"""Hold the table of checks to the installed TileLang: each kernel fails with its message, and lowers once it is fixed.

Give words to try only the checks whose code or message has one of them.
"""

import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.oracle.recorders.kernel_files import traced
from tilemodel.models.checks import compiler_checks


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


def main(words):
    installed, found = version("tilelang"), []
    checks = [check for check in compiler_checks() if installed in (check.releases or [installed])]
    checks = [check for check in checks if any(word in f"{check.code} {check.message}" for word in words or [""])]
    with tempfile.TemporaryDirectory() as folder:
        for number, check in enumerate(checks):
            stem = Path(folder, f"check_{number}")
            found += [f"{check.code} ({check.message}): {fault}" for fault in faults(check, stem)]
    print(*(" ".join(fault.split())[:400] for fault in found), sep="\n")
    print(f"checks on {installed}: {len(checks)} tried, {len(found)} faults")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
