"""The reader's Python, judged by CPython: each program sets `result`, and both must find the same value."""

from textwrap import dedent

import pytest

from tests.sources import kernel_source, read

PROGRAMS = {
    "arithmetic": "result = (7 // 2, -7 % 3, 2**10, 7 / 2, 1 << 5, 12 & 10 | 1, ~5, 1 < 2 < 2, 0 or 3, 2 and 0)",
    "builtins": "result = (min(3, 1), max([4, 9], key=lambda v: -v), sum(range(5)), divmod(9, 4), abs(-2), round(2.6))",
    "strings": """
        name = "float8_e4m3fn"
        result = (name.startswith("float8"), name.split("_")[-1], f"{name[:5]}{16:03d}", "%s-%d" % ("a", 2),
                  "{}x{n}".format(1, n=2), "8" in name, ",".join(["a", "b"]), str(3) + repr("a"))
    """,
    "comprehensions": """
        pairs = {a: [b for b in range(a) if b % 2] for a in (2, 4)}
        first, *rest = sorted({len(v) for v in pairs.values()}, reverse=True)
        result = (pairs, first, rest, next(v for v in (3, 8, 16) if 32 % v == 0), list(enumerate(zip("ab", "cd"))))
    """,
    "loops": """
        size, seen = 1, []
        while size < 100:
            size *= 3
            if size == 9:
                continue
            seen += [size]
        for block in (128, 64, 32):
            if 96 % block == 0:
                break
        else:
            block = 0
        result = (seen, block)
    """,
    "functions": """
        def counter(start, *steps, scale=2, **more):
            total = start
            def add(step):
                nonlocal total
                total += step * scale
            for step in steps:
                add(step)
            return total, more
        def factorial(n):
            return 1 if n < 2 else n * factorial(n - 1)
        def evens(n):
            for i in range(n):
                yield 2 * i
        result = (counter(1, 2, *[3], **{"scale": 10, "x": 1}), factorial(10), list(evens(3)))
    """,
    "exceptions": """
        class Odd(ValueError):
            pass
        def half(n):
            if n % 2:
                raise Odd("odd")
            return n // 2
        result = []
        for attempt in (lambda: half(4), lambda: half(3), lambda: {}["a"]):
            try:
                result.append(attempt())
            except ValueError:
                result.append("value")
            except KeyError:
                result.append("key")
    """,
    "the families of exceptions": """
        result = []
        for kind in (NotImplementedError, KeyError, ModuleNotFoundError, OverflowError):
            try:
                try:
                    raise kind("no")
                finally:
                    result.append("last")
            except (RuntimeError, LookupError, ImportError):
                result.append("family")
            except ArithmeticError:
                result.append("sum")
    """,
    "copies": """
        import copy, types
        first = types.SimpleNamespace(block=128, sides={"m": [64]})
        shallow, deep = copy.copy(first), copy.deepcopy(first)
        shallow.block = 32
        shallow.sides["n"] = [8]
        deep.sides["m"].append(16)
        result = [(each.block, each.sides) for each in (first, shallow, deep)]
    """,
    "a generator with a branch": """
        total = 0
        def sides(is_wide):
            if is_wide:
                global total
                yield 256
            total = total + 1
        result = (list(sides(False)), list(sides(True)), total)
    """,
    "classes": """
        class Base:
            WARP = 32
            def __init__(self, warps):
                self.warps = warps
            @property
            def threads(self):
                return self.warps * self.WARP
            @staticmethod
            def twice(n):
                return 2 * n
        class Wide(Base):
            def __init__(self):
                super().__init__(self.twice(4))
            @classmethod
            def make(cls):
                return cls()
        wide = Wide.make()
        result = (wide.threads, isinstance(wide, Base), isinstance(3, (str, int)), hasattr(wide, "x"),
                  getattr(wide, "x", 5))
    """,
    "equal records": """
        from dataclasses import dataclass, field
        @dataclass(frozen=True)
        class Tile:
            m: int
            note: str = field(default="", compare=False)
        @dataclass(frozen=True)
        class Other(Tile):
            pass
        @dataclass(eq=False)
        class Unique:
            m: int
        class Parity:
            def __init__(self, n):
                self.n = n
            def __eq__(self, other):
                return self.n % 2 == other.n % 2
        result = (Tile(1) == Tile(1, "a"), Tile(1) != Tile(2), Tile(1) == Other(1), Tile(1) == 1, Tile(2) in [Tile(2)],
                  {Tile(1): 5}[Tile(1)], Unique(1) == Unique(1), Parity(1) == Parity(3), Parity(1) != Parity(3))
    """,
    "records": """
        from collections import namedtuple
        from dataclasses import asdict, dataclass, field, replace
        from typing import NamedTuple
        @dataclass(frozen=True)
        class Config:
            block: int
            stages: int = 2
            tags: list = field(default_factory=list)
            def __post_init__(self):
                object.__setattr__(self, "bytes", self.block * self.stages)
        class Tile(NamedTuple):
            m: int
            n: int = 8
        m, n = Tile(4)
        config = replace(Config(64), stages=3)
        result = (config.bytes, asdict(config), m * n, namedtuple("P", "x y")(1, y=2).y)
    """,
    "enums": """
        from enum import Enum, IntEnum, auto
        class Mode(Enum):
            FAST = auto()
            SLOW = auto()
        class Level(IntEnum):
            HIGH = 4
        class Kind(str, Enum):
            HALF = "float16"
        result = (Mode(2).name, Mode["FAST"] is Mode.FAST, Mode.FAST == 1, Level.HIGH * 2, Kind.HALF == "float16",
                  [mode.value for mode in Mode])
    """,
    "libraries": """
        import functools, itertools, math, operator, os
        @functools.lru_cache(maxsize=None)
        def padded(n):
            return 2 ** math.ceil(math.log2(n))
        grid = dict(m=[1, 2], n=[3])
        result = (padded(48), math.gcd(12, 18), math.prod((2, 3)), functools.reduce(operator.mul, [2, 5], 1),
                  [dict(zip(grid, values)) for values in itertools.product(*grid.values())],
                  functools.partial(pow, 2)(5), int(os.environ.get("TILEMODEL_NEVER_SET", "7")))
    """,
    "rarer syntax": """
        import copy, math
        def sides():
            yield from (16, 32)
        def first_above(limit):
            size = 1
            while True:
                size *= 2
                if size > limit:
                    return size
        while (size := first_above(40)) > 0:
            break
        try:
            [][size]
        except (KeyError, IndexError):
            tiles = [1, 2, 3]
        kept = copy.copy(tiles)
        tiles[1:] = sides()
        result = (size, tiles, kept, math.lcm(4, 6, 10), "{{{}}}".format(size))
    """,
    "abstract classes": """
        import collections.abc, numbers, types, typing
        from collections.abc import Mapping, Sequence
        Shape = Sequence[int] | None
        kinds = (Sequence, typing.Iterable, Mapping, collections.abc.Sized, numbers.Integral, numbers.Real,
                 type(None), types.NoneType)
        result = [[isinstance(value, kind) for kind in kinds] for value in (3, 0.5, "a", (1,), [1], {}, None)]
    """,
    "match": """
        def bits(dtype):
            match dtype:
                case "float16" | "bfloat16":
                    return 16
                case other if other.startswith("float8"):
                    return 8
                case _:
                    return 32
        result = [bits(name) for name in ("bfloat16", "float8_e5m2", "int32")]
    """,
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_the_reader_computes_what_python_does(program):
    real = {"__name__": __name__}
    exec(compile(dedent(program), "program", "exec", dont_inherit=True), real)
    reading = read(kernel_source(top=program, arguments="shown=repr(result)"))
    assert reading.failure is None
    assert reading.arguments["shown"] == repr(real["result"])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('T.float16 == "float16"', True),
        ("T.float == T.float32", True),
        ('torch.float16 == "float16"', False),
        ("torch.half is torch.float16", True),
        ('str(torch.bfloat16).split(".")[-1]', "bfloat16"),
        ("T.dtype(torch.float8_e4m3fn).bits", 8),
        ("T.bfloat16.bytes + torch.float32.itemsize", 6),
        ("torch.finfo(torch.float8_e4m3fn).max", 448.0),
        ("tilelang.math.next_power_of_2(48) + tilelang.cdiv(10, 4)", 67),
        ("torch.cuda.get_device_capability()", (9, 0)),
        ("tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED", "tl.disable_warp_specialized"),
    ],
)
def test_torch_and_tilelang_idioms(expression, value):
    assert read(kernel_source(top="import torch", arguments=f"shown={expression}")).arguments["shown"] == value


def test_a_generator_that_yields_from_the_unknown_is_not_taken_to_skip_it():
    top = "import numpy\ndef sides():\n    yield from numpy.sides()\n    yield 64\n"
    reading = read(kernel_source(top=top, body="T.clear(T.alloc_shared((next(sides()),), T.float32))"))
    assert not any(kernel.buffers for kernel in reading.kernels)
