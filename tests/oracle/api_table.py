"""List what the installed TileLang has, and check that tilemodel/frontend/releases.json says the same.

tilemodel/frontend/releases.py describes the format. With --write, the file is brought up to date.
"""

import argparse
import inspect
import json
import pkgutil
import sys
from importlib import import_module
from importlib.metadata import version

import tilelang

from tilemodel.frontend.releases import PASS_CONFIG_KEYS, PASS_CONFIGS, TABLE, words_of_release
from tilemodel.hardware.versions import VERSIONS, get_version

WITH_SIGNATURES = ("tilelang", "tilelang.autotuner", "tilelang.layout", "tilelang.language")
DIALECTS = ("tilelang.ascend.language", "tilelang.cuda.language", "tilelang.language.common")
# Of the modules that are not packages, those that kernel files import from.
PUBLIC = ("language", "layout", "utils", "autotuner", "transform", "math", "dtypes", "tileop.base")
LEFT_OPEN = tuple(f"tilelang.{package}." for package in ("cpu", "metal", "rocm", "webgpu", "tools", "jit.adapter"))
OF_TVM = ("tvm", "tvm.tirx", "tvm.script")


def signature(function):
    """As Python prints it, without types, defaults or spaces: `(a,b=,*,c)`."""
    parameters = [
        parameter.replace(annotation=parameter.empty, default=parameter.empty if is_required else 0)
        for parameter in inspect.signature(function).parameters.values()
        for is_required in [parameter.default is parameter.empty]
    ]
    wrapper = getattr(getattr(function, "__code__", None), "co_qualname", "")
    if wrapper.startswith("_dtype_forward."):  # it moves a keyword `dtype` to the front
        return ""
    if wrapper.startswith("_op_wrapper.") and not any(p.name == "dtype" or p.kind == p.VAR_KEYWORD for p in parameters):
        parameters.append(inspect.Parameter("dtype", inspect.Parameter.KEYWORD_ONLY, default=0))  # which it drops
    return str(inspect.Signature(parameters)).replace("=0", "=").replace(" ", "")


def words(module):
    path = module.__name__
    found = {f"{inner.name}/" for inner in pkgutil.iter_modules(getattr(module, "__path__", ()))}
    for name, value in vars(module).items():
        if name.startswith("_") and (name.endswith("__") or not name.startswith("__")):
            continue
        if inspect.ismodule(value) and value.__name__ == f"{path}.{name}":
            found.add(f"{name}/")
        elif inspect.ismodule(value) and value.__name__.partition(".")[0] in ("tilelang", "tvm"):
            found.add(f"{name}>{value.__name__}")
        elif path in (*WITH_SIGNATURES, *DIALECTS) and (inspect.isfunction(value) or name.endswith("Tensor")):
            found.add(name + signature(value))
        else:
            found.add(name)
    return {word for word in found if not word.startswith("__main__")}


def sections(path):
    """The words of a module and of those in it. One that cannot be listed in full is left out, and so left open."""
    try:
        module = import_module(path)
    except ImportError:  # it needs another package
        return
    if "__getattr__" not in vars(module):
        yield path, words(module)
    for inner in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{path}."):
        is_public = inner.name.removeprefix("tilelang.").startswith(PUBLIC) and inner.name.count(".") <= 2
        is_left_open = "._" in inner.name or inner.name.startswith(LEFT_OPEN)
        if inner.name in OF_TVM or (path.startswith("tilelang") and (inner.ispkg or is_public) and not is_left_open):
            yield from sections(inner.name)


def observe():
    table = dict((*sections("tilelang"), *sections("tvm")))
    common = table["tilelang.language"]
    for dialect in DIALECTS:
        names = {word.partition("(")[0].partition(">")[0] for word in table[dialect]}
        lacking = {word.partition("(")[0].partition(">")[0] for word in common} - names
        table[dialect] = {"*tilelang.language", *(f"-{name}" for name in lacking), *(table[dialect] - common)}
    table[PASS_CONFIG_KEYS] = {f"{key.name}>{key.value}" for key in tilelang.PassConfigKey}
    table[PASS_CONFIGS] = set(map(str, tilelang.tvm.transform.PassContext.list_configs()))
    return table


def without(table, other):
    left = {path: sorted(table[path] - other.get(path, set())) for path in sorted(table)}
    return {path: " ".join(words) for path, words in left.items() if words}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    installed, observed = get_version(version("tilelang")), observe()
    stored = json.loads(TABLE.read_text())
    known = [release.name for release in VERSIONS if release.name in stored]
    tables = {
        name: {path: words_of_release(name, path) for release in known for path in stored[release]["added"]}
        for name in known
    }
    if parser.parse_args().write:
        tables[installed.name], before = observed, {}
        for name, table in tables.items():
            stored[name], before = {"added": without(table, before), "removed": without(before, table)}, table
        TABLE.write_text(json.dumps(stored, indent=1) + "\n")
        return 0
    recorded = tables[installed.name]
    differences = {"only the compiler has": without(observed, recorded), "it lacks": without(recorded, observed)}
    agrees = not any(differences.values())
    print(f"the table of {installed.name}'s API", "agrees" if agrees else f"differs: {differences}")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
