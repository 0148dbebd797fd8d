"""`make test` takes every case of a long sweep. `make quick` sets TILEMODEL_SAMPLE=N, and takes every Nth."""

import os

_STRIDE = int(os.environ.get("TILEMODEL_SAMPLE") or 1)
IS_WHOLE = _STRIDE == 1  # for what holds only of a whole sweep, such as that it meets every verdict


def sample(cases):
    return list(cases)[::_STRIDE]
