"""Hold the examples of the index of errors to the installed TileLang. Give codes to try only those.

A fixed kernel must lower. A faulty one must be refused if and only if the model says so, and a script must raise or
print an error that `why` gives the example's code.
"""

import logging
import runpy
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import tilelang

from book.tools.error_examples import COMMAND, KERNEL_FILE, examples
from tests.oracle.checks.__main__ import redirected_stderr
from tests.oracle.recorders.kernel_files import load
from tilemodel import KernelFile, why
from tilemodel.api.why import causes

INSTALLED = version("tilelang")


def saved(files, folder):
    """In a new file each time, since TileLang reads a kernel's source by its path."""
    path = Path(tempfile.mkdtemp(dir=folder), KERNEL_FILE)
    path.write_text(files[KERNEL_FILE])
    return path


def lowered(path, arch):
    """The generated source, and the error if there is none."""
    target = tilelang.tvm.target.Target({"kind": "ascend"} if arch == "ascend" else {"kind": "cuda", "arch": arch})
    try:
        with target:
            jit = load(path, "example")
            with tilelang.tvm.transform.PassContext(opt_level=3, config=jit.pass_configs or {}):
                return tilelang.lower(jit.get_tir(), target=target).kernel_source, ""
    except Exception as error:  # the compiler refuses with many exception types
        return "", f"{type(error).__name__}: {error}"


def printed(path):
    with tempfile.TemporaryFile("w+") as log:
        try:
            with redirected_stderr(log), chdir(path.parent):  # the autotuner writes a log where it runs
                runpy.run_path(str(path), run_name="__main__")
        except Exception as error:
            log.write(f"{type(error).__name__}: {error}")
        log.seek(0)
        return log.read()


def names(code, log):
    return bool(log.strip()) and code in [match.code for match in why(log).matches]


def script_faults(example, folder):
    log = printed(saved(example.faulty, folder))
    if names("no-toolkit", log):
        print(f"{example.code} is skipped: it needs nvcc")
    elif not names(example.code, log):
        yield f"the script gives: {log[-300:] or 'no error'}"
    elif not example.needs_gpu and names(example.code, log := printed(saved(example.fixed, folder))):
        yield f"the fixed script gives: {log[-300:]}"


def kernel_faults(example, folder):
    after, error = lowered(saved(example.fixed, folder), example.target)
    if error:
        yield f"the fixed kernel gives: {error}"
    if not example.faulty[COMMAND].startswith("tilemodel explain"):
        return
    before, error = lowered(path := saved(example.faulty, folder), example.target)
    status = KernelFile(path).explain(target=example.target, tilelang_version=INSTALLED, advice=False).kernel.status
    if status != "unknown" and (status == "refused") != bool(error):
        yield f"the model says {status}, and the kernel gives: {error or 'no error'}"
    if error and any(cause.message for cause in causes() if cause.code == example.code):
        yield from [] if names(example.code, error) else [f"`why` does not know: {error}"]
    for words in example.emits:
        having, lacking = (before, after) if words.startswith("not ") else (after, before)
        if (words := words.removeprefix("not ")) not in having or words in lacking:
            yield f"the fix does not change whether the source has {words}"


def main():
    logging.disable(logging.CRITICAL)
    found, tried = [], 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as noise, redirected_stderr(noise):
        for example in (example for example in examples() if example.code in (sys.argv[1:] or [example.code])):
            is_script = example.faulty[COMMAND] == f"python {KERNEL_FILE}" and not example.untested
            if is_script or example.target:
                tried += 1
                faults = script_faults if is_script else kernel_faults
                found += [f"{example.code}: {' '.join(fault.split())[:400]}" for fault in faults(example, folder)]
    print(*found, f"examples on {INSTALLED}: {tried} tried, with their fixes", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
