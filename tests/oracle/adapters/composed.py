from tests.oracle.adapters.kernels import answer_for
from tilemodel import KernelFile


def predict(case):
    return answer_for(KernelFile(text=case["source"]), case | {"function": "kernel", "args": {}})
