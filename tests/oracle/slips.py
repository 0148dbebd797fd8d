"""Make one slip in a kernel that works: the kind that a tired author makes, and the compiler may or may not catch."""

import ast
import copy
from pathlib import Path

from tests.oracle.composer import HEADER

WORKING = Path(__file__).parent / "kernels/working.py"
DTYPES = ["float16", "bfloat16", "float32", "float64", "int32", "int8", "uint8", "float8_e4m3fn"]
SCOPES = ["alloc_shared", "alloc_fragment", "alloc_local"]
LOOPS = ["Parallel", "serial", "unroll", "vectorized", "Pipelined"]


def working_kernels():
    return [node for node in ast.parse(WORKING.read_text()).body if isinstance(node, ast.FunctionDef)]


def text_of(function):
    function.name = "kernel"
    return f"{HEADER}\n{ast.unparse(function)}\n"


def launch_of(function):
    return next(node for node in function.body if isinstance(node, ast.With))


def find(tree, kind, test=lambda node: True):
    return [node for node in ast.walk(tree) if isinstance(node, kind) and test(node)]


def is_allocation(statement):
    return "T.alloc_" in ast.unparse(statement)


def places(function):
    """Each statement of the launch but the allocations, as its list and its position there."""
    bodies = [node.body for node in find(launch_of(function), (ast.With, ast.For, ast.If))]
    return [(body, at) for body in bodies for at, statement in enumerate(body) if not is_allocation(statement)]


def index(rng, function):
    access = rng.choice(find(launch_of(function), ast.Subscript))
    indices = [ast.unparse(part) for part in getattr(access.slice, "elts", [access.slice])]
    at = rng.randrange(len(indices))
    old, other = indices[at], rng.choice(indices)
    spoilt = ["0", "1", other] + [
        f"({old}) {change}" for change in ("+ 1", "- 1", "* 2", "// 2", "% 4") if ":" not in old
    ]
    changed = [*indices[:at], rng.choice(spoilt), *indices[at + 1 :]]
    indices = rng.choice([changed] * 6 + [indices[::-1], indices[:-1] or changed, [*indices, "0"]])
    access.slice = ast.parse(f"_[{', '.join(indices)}]", mode="eval").body.slice


def extent(rng, function):
    number = rng.choice(find(function, ast.Constant, lambda node: type(node.value) is int))
    old = number.value
    number.value = rng.choice([old * 2, old * 2, old // 2, old // 2, old + 1, max(old - 1, 0), old * 3 // 2, 1])


def scope(rng, function):
    rng.choice(find(function, ast.Attribute, lambda node: node.attr in SCOPES)).attr = rng.choice(SCOPES)


def dtype(rng, function):
    rng.choice(find(function, ast.Constant, lambda node: node.value in DTYPES)).value = rng.choice(DTYPES)


def loop_kind(rng, function):
    rng.choice(find(function, ast.Attribute, lambda node: node.attr in LOOPS)).attr = rng.choice(LOOPS)


def buffer(rng, function):
    names = [statement.targets[0].id for statement in launch_of(function).body if is_allocation(statement)]
    uses = find(function, ast.Name, lambda node: node.id in names and isinstance(node.ctx, ast.Load))
    rng.choice(uses).id = rng.choice(names)


def drop(rng, function):
    body, at = rng.choice(places(function))
    body[at] = ast.Pass()


def repeat(rng, function):
    body, at = rng.choice(places(function))
    body.insert(at, copy.deepcopy(body[at]))


def move(rng, function):
    body, at = rng.choice(places(function))
    statement, body[at] = body[at], ast.Pass()
    body, at = rng.choice(places(function))
    body.insert(at + rng.randrange(2), statement)


SLIPS = {index: 5, extent: 6, scope: 2, dtype: 3, loop_kind: 1, buffer: 2, drop: 1.5, repeat: 1, move: 3}


def slipped(rng):
    """The name of the kernel and of the slip, and the text that results."""
    function = rng.choice(working_kernels())
    name, before = function.name, text_of(function)
    while text_of(function) == before:
        (slip,) = rng.choices(list(SLIPS), list(SLIPS.values()))
        slip(rng, function)
    return name, slip.__name__, text_of(function)
