"""What becomes of a crash in the model itself."""

import os

from tilemodel.core.reasons import Finding


def model_fault(error: Exception, line: int) -> Finding:
    """A finding, so that one kernel does not end a long run. With TILEMODEL_RAISE_FAULTS=1, `error` is raised."""
    if os.environ.get("TILEMODEL_RAISE_FAULTS") == "1":
        raise error
    message = f"The model failed on this kernel ({type(error).__name__}: {error})."
    return Finding("warning", "model-fault", message, "Please report it.", line)
