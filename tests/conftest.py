import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tilemodel.cli.main import main

# Seeded, so that a failure repeats; no deadline, so that a busy machine cannot cause one.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Reports wrap to this width, and readline sets it for the workers that pytest starts.
os.environ.pop("COLUMNS", None)


@pytest.fixture
def command(capsys):
    """Run the command line in this process: gives .status, .out, .err and, after --json, .json."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, json=parsed)

    return run
