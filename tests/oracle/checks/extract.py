"""Find every check in TileLang's source: ICHECK, CHECK, LOG(FATAL) and throw in C++, assert and raise in Python."""

import ast
import re
from typing import NamedTuple

# Other back ends, and what runs before or after lowering. Tracing and every pass for CUDA are in the rest.
ELSEWHERE = re.compile(
    r"(src|tilelang)/(ascend|cpu|metal|rocm|webgpu)/|tilelang/(3rdparty|autotuner|cache|carver|contrib|jit/adapter"
    r"|profiler|testing|tools)/|src/(tl_templates|runtime|cuda/stubs)/|cutedsl|autodd"
)
_CPP_CHECK = re.compile(
    r"\b(?:TVM_FFI_)?I?CHECK(?:_[A-Z]+)?\s*\(|\bLOG\s*\(\s*FATAL\s*\)|\bTVM_FFI_THROW\s*\(|\bthrow\s+\w"
)
_STRING = r'"(?:\\.|[^"\\\n])*"'
_CPP_NOISE = re.compile(rf"{_STRING}|'(?:\\.|[^'\\])'|//[^\n]*|/\*.*?\*/", re.DOTALL)
_CALLED = re.compile(r"([\w:~]+)\s*\(")


class Site(NamedTuple):
    path: str
    line: int
    function: str
    text: str

    def __str__(self):
        return f"{self.path}:{self.line} {self.function} {self.text[:160]}"


def sites(package):
    """Every check under the folder of an installed `tilelang`, with paths as in its repository."""
    for file in sorted(package.rglob("*")):
        inside = file.relative_to(package).as_posix()
        path = inside if inside.startswith("src/") else f"tilelang/{inside}"
        if file.suffix in (".py", ".cc", ".h") and not ELSEWHERE.search(path):
            yield from (python_sites if file.suffix == ".py" else cpp_sites)(path, file.read_text(encoding="utf-8"))


def python_sites(path, source):
    def visit(node, function):
        if isinstance(node, ast.Assert) or (isinstance(node, ast.Raise) and node.exc):
            yield Site(path, node.lineno, function or "-", ast.unparse(node))
        if isinstance(node, ast.FunctionDef) and not function:
            function = node.name
        for child in ast.iter_child_nodes(node):
            yield from visit(child, function)

    return visit(ast.parse(source), "")


def cpp_sites(path, source):
    """A check belongs to the outermost braces around it that follow a list of parameters."""
    code = _CPP_NOISE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)
    names, head = [], 0
    for token in re.finditer(rf"[{{}};]|{_CPP_CHECK.pattern}", code):
        if token[0] == "{":
            called = _CALLED.search(code, head, token.start())
            names.append(called[1].rpartition("::")[2] if called and called[1] not in ("if", "for") else "")
        elif token[0] == "}":
            del names[-1:]
        elif token[0] != ";":
            text = " ".join(source[token.start() : code.find(";", token.start())].split()).replace('" "', "")
            yield Site(path, code.count("\n", 0, token.start()) + 1, next(filter(None, names), "-"), text)
            continue
        head = token.end()
