"""Lower a kernel that is given as text. It may crash or hang the compiler, so each is lowered in a child process."""

import json
import os
import signal
import tempfile
from pathlib import Path

from tests.oracle.recorders import kernel_files

TARGETS = {"sm_90a": 14, "sm_100a": 1, "sm_120": 3, "sm_80": 2}
LIMIT_CPU_SECONDS = 20


def observe_here(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        path.write_text(case["source"])
        try:
            return kernel_files.observe({"file": path, "function": "kernel", "args": {}, "target": case["target"]})
        except Exception as error:  # tracing refuses with many exception types
            return kernel_files.refusal(error)


def observe(case):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, LIMIT_CPU_SECONDS)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the compiler's warnings
            os.write(writing, json.dumps(observe_here(case)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read()
    _, status = os.waitpid(child, 0)
    return json.loads(answer) if answer else {"status": "refused", "error": signal.Signals(os.WTERMSIG(status)).name}
