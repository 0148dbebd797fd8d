from collections import defaultdict

from tests.oracle.adapters.kernels import ORACLE, parsed
from tilemodel.api.examples import EXAMPLES


def predict(case):
    file = case["file"]
    explanation = parsed(file if file in EXAMPLES else ORACLE / file).explain(
        function=case["function"],
        settings=case["args"],
        target=case["target"],
        tilelang_version=case.get("tilelang", "0.1.15"),
    )
    kernel, found = explanation.kernel, defaultdict(set)
    if kernel.status != "ok":
        return {"status": kernel.status}
    for access in kernel.accesses:
        if access.instruction == "Normal" and (cost := access.sectors or access.wavefronts):
            found[f"{access.buffer} {access.kind}"].add((access.vector_bytes, cost))
    return {key: sorted(pairs) for key, pairs in found.items()}
