"""`python -m tests.installed [PYTHON ...]`: install the package as a user would, and use it outside the checkout.

With each Python, it is installed once from a wheel and once from this repository's git URL (the last commit).
Every example in every command's help is then run, and must print the JSON that it prints in the checkout.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tilemodel.api import examples
from tilemodel.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
# The files that the examples name.
FILES = {
    **dict.fromkeys(("my_kernel.py", "kernel.py", "gemm.py"), examples.GEMM),
    "attention.py": examples.ATTENTION,
    "configs.csv": "block_M,block_N,block_K,num_stages\n128,128,64,3\n128,128,64,4\n",
    "layers.csv": "m,n,k\n1,8192,8192\n1000,28672,8192\n",
}
EVERY_PUBLIC_NAME = "import tilemodel; [getattr(tilemodel, name) for name in tilemodel.__all__]"


def help_examples():
    for name in COMMANDS:
        for line in import_module(f"tilemodel.cli.commands.{name}").EXAMPLE.replace("\\\n", "").strip().splitlines():
            yield shlex.split(line)[1:]


def answers(program, folder):
    """The exit status and the JSON of each example, after checking that it also prints as tables."""
    found = {}
    for arguments in help_examples():
        tables, data = (
            subprocess.run([program, *arguments, *flags], cwd=folder, capture_output=True, text=True)
            for flags in ([], ["--json"])
        )
        if tables.returncode == 2 or not tables.stdout.strip() or "Traceback" in tables.stderr + data.stderr:
            sys.exit(f"tilemodel {shlex.join(arguments)} failed:\n{tables.stderr}{data.stderr}")
        # Newer Pythons add floats more exactly.
        answer = json.loads(data.stdout, parse_float=lambda text: float(f"{float(text):.9g}"))
        found[shlex.join(arguments)] = tables.returncode, answer
    return found


def main(pythons):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for file, text in FILES.items():
            (scratch / file).write_text(text)
        expected = answers(Path(sys.executable).with_name("tilemodel"), scratch)
        subprocess.run([sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True, capture_output=True)
        sources = {"a wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
        for python in pythons or [sys.executable]:
            for label, source in sources.items():
                programs = scratch / "venv" / "bin"
                subprocess.run([python, "-m", "venv", "--clear", programs.parent], check=True)
                subprocess.run([programs / "pip", "install", "--quiet", source], check=True)
                subprocess.run([programs / "python", "-c", EVERY_PUBLIC_NAME], cwd=scratch, check=True)
                found = answers(programs / "tilemodel", scratch)
                if differing := [line for line in expected if found[line] != expected[line]]:
                    sys.exit(f"installed from {label} with {python}, these answer differently: {differing}")
                print(f"{Path(python).name}, from {label}: {len(found)} examples agree", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
