"""What the compiler asks of a kernel's parameters and results (jit/abi.py, src/transform/make_packed_api.cc)."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tilemodel.frontend.discovery import last_name, statements
from tilemodel.frontend.failures import Unknown
from tilemodel.frontend.python.values import Opaque
from tilemodel.ir.analysis import variables
from tilemodel.ir.buffers import Buffer, is_cuda_type
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Var, affine_parts
from tilemodel.ir.statements import Kernel, walk

_PLAIN_SIZE = "Give it as a plain size of an earlier input, or as a T.int32 parameter."


def outputs_of(parameters: Sequence[Any], out_idx: Any, empties: Sequence[Buffer], returned: Any) -> Sequence[Buffer]:
    """The tensors that a call allocates: those from `T.empty`, which must be what is `returned`, or `out_idx`'s."""
    results = returned if type(returned) is tuple else () if returned is None else (returned,)
    is_known = not any(isinstance(value, Opaque) for value in results)
    if is_known and (len(results) != len(empties) or any(type(r) is not Buffer or r not in empties for r in results)):
        message = "a kernel's function returns each tensor from T.empty, and nothing else"
        raise Rejected(message, "Return them all, as a tuple if there are several.")
    places = out_idx if isinstance(out_idx, list | tuple) else [out_idx]
    if any(type(place) is not int for place in places):
        return empties
    if empties:
        raise Rejected("out_idx is given, but T.empty already names the outputs", "Leave out_idx out.")
    outputs = [parameters[place] for place in places if -len(parameters) <= place < len(parameters)]
    if len(set(map(id, outputs))) < len(places) or Var in map(type, outputs):
        message = f"out_idx={out_idx} does not name different tensors among the {len(parameters)} parameters"
        raise Rejected(message, "Count the parameters from 0, or from -1 at the end.")
    return [output for output in outputs if type(output) is Buffer]


def check_sizes(parameters: Sequence[Any], outputs: Sequence[Buffer], kernels: Sequence[Kernel]) -> None:
    """Each run-time size is worked out from the scalars, then from the inputs' shapes, strictly in their order."""
    for tensor in outputs:
        is_vector = "x" in tensor.dtype and tensor.dtype != "float4_e2m1fnx2"
        if is_vector or not is_cuda_type(tensor.dtype.removesuffix("uz")) or (tensor.bits < 8 and not tensor.shape):
            raise Unknown(f"whether torch can allocate {tensor.name}, of {tensor.dtype}, is not modelled")
    known = {parameter for parameter in parameters if type(parameter) is Var}
    for tensor in (tensor for tensor in parameters if type(tensor) is Buffer and tensor not in outputs):
        for extent in tensor.shape:
            terms, sought = affine_parts(extent)[0], variables(extent) - known
            if len(sought) > 1 or any(term not in sought and variables(term) & sought for term in terms):
                message = f"{_names(sought)} cannot be worked out from the size {extent} of {tensor.name}"
                raise Rejected(message, _PLAIN_SIZE)
            known |= sought
        known.update(stride for stride in tensor.strides or () if type(stride) is Var)
    values: list[Any] = [size for tensor in parameters if type(tensor) is Buffer for size in tensor.strides or ()]
    values += (extent for tensor in outputs for extent in tensor.shape)
    for kernel in kernels:
        values += kernel.grid
        values += (v for part in walk(kernel.body) if getattr(part, "name", "") != "assume" for v in part.values())
    if unbound := {part for part in variables(*values) if part.kind == "runtime"} - known:
        raise Rejected(f"no argument gives {_names(unbound)} a value", _PLAIN_SIZE)


def _names(sizes: set[Var]) -> str:
    return " and ".join(sorted(size.name or "a variable" for size in sizes))


@lru_cache(maxsize=16)
def indirect_constant(function: ast.AST) -> str | None:
    """A `T.const` size that no tensor's declaration holds as it is. An output's counts: a keyword can then give it."""
    lines = list(statements(function))
    declarations = [line.annotation for line in lines if isinstance(line, ast.AnnAssign) and not line.value]
    values = (getattr(line, "value", None) for line in lines)
    made = (part for value in values if value for part in getattr(value, "elts", [value]))
    declarations += (part for part in made if last_name(part) in ("empty", "match_buffer", "make_tensor"))
    direct, constants = _bare_names(*declarations), list[str]()
    for line in (line for line in reversed(lines) if isinstance(line, ast.Assign)):
        names = _bare_names(*line.targets)
        if last_name(line.value) == "const" and isinstance(line.value, ast.Call) and len(line.value.args) == 1:
            constants += sorted(names) if isinstance(getattr(line.value.args[0], "value", None), str) else ()
        elif names & direct:
            direct |= _bare_names(line.value)
    return next((name for name in constants if name not in direct), None)


def _bare_names(*nodes: ast.AST) -> set[str]:
    """The names in `nodes`, but for those in arithmetic. Tuples can be added too."""
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    for node in nodes:
        parts = list(ast.iter_child_nodes(node))
        if not isinstance(node, ast.BinOp) or any(isinstance(part, ast.Tuple | ast.List) for part in parts):
            names |= _bare_names(*parts)
    return names
