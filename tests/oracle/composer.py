"""Compose a small kernel at random from the whole language, as source text.

Shapes and dtypes are made to fit, and a buffer is written before it is read, so most of these kernels lower. Those
that do not are refused for the subtler reasons: layouts, pipelines and barriers.
"""

from contextlib import contextmanager
from dataclasses import dataclass

HEADER = "import tilelang\nimport tilelang.language as T\n"
FLOATS = ["float16", "float16", "bfloat16", "float32", "float32", "float32"]
TILES = ["shared", "fragment"]
PASS_CONFIGS = {
    "tl.disable_warp_specialized": 0.25,
    "tl.disable_tma_lower": 0.05,
    "tl.disable_wgmma": 0.05,
    "tl.enable_aggressive_shared_memory_merge": 0.04,
    "tl.disable_safe_memory_legalize": 0.03,
    "tl.enable_fast_math": 0.05,
}
STEPS = {
    "copy": 5, "fill": 2, "elementwise": 7, "gemm": 4, "reduce": 4, "reducer": 1, "scan": 1, "atomic": 2,
    "transpose": 1, "per_thread": 2, "scalars": 1, "let": 1, "var": 1, "view": 1.5, "barrier": 1, "async_copy": 0.7,
    "loop": 6, "condition": 2,
}  # fmt: skip
BLOCKS = ("loop", "condition")


@dataclass
class Buffer:
    name: str
    scope: str
    shape: tuple
    dtype: str
    is_unread: bool = True


class Composer:
    def __init__(self, rng):
        self.rng = rng
        self.threads = rng.choice([32, 64, 128, 128, 128, 128, 256])
        self.m, self.n = rng.choice([1, 4, 16, 32, 32, 64, 64, 64]), rng.choice([16, 32, 32, 32, 64, 64, 48, 128])
        self.dtype = rng.choice([*FLOATS, "int32"])
        self.height = rng.choice(["even"] * 5 + ["ragged", "dynamic"])
        self.width = rng.choice(["even"] * 10 + ["ragged", "dynamic"])
        self.tensors, self.buffers, self.allocations, self.lines = {}, [], [], []
        self.depth, self.names, self.positions = 0, 0, ["0"]

    def chance(self, share):
        return self.rng.random() < share

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def emit(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def block(self, header):
        self.emit(header)
        self.depth += 1
        known = len(self.positions)
        yield
        del self.positions[known:]
        self.depth -= 1

    # Tensors and buffers

    def tensor(self, stem, shape, dtype):
        """A parameter with room for four tiles of `shape` each way."""
        kinds = (self.height, self.width)[-len(shape) :]
        sizes = [
            {"even": str(4 * side), "ragged": str(4 * side - 1), "dynamic": symbol}[kind]
            for side, kind, symbol in zip(shape, kinds, ("height", "width")[-len(shape) :], strict=True)
        ]
        annotation = f'T.Tensor(({", ".join(sizes)},), "{dtype}")'
        same = [name for name, known in self.tensors.items() if known == annotation and name.startswith(stem)]
        name = same[0] if same else self.name(stem)
        self.tensors[name] = annotation
        return name

    def corner(self, shape):
        return [f"{at} * {side}" for at, side in zip(("bx", self.positions[-1])[-len(shape) :], shape, strict=True)]

    def window(self, stem, shape, dtype):
        starts = self.corner(shape)
        if self.chance(0.4):
            starts = [f"{start} : {start} + {side}" for start, side in zip(starts, shape, strict=True)]
        return f"{self.tensor(stem, shape, dtype)}[{', '.join(starts)}]"

    def element(self, stem, shape, dtype):
        places = [f"{start} + {index}" for start, index in zip(self.corner(shape), "ij", strict=False)]
        return f"{self.tensor(stem, shape, dtype)}[{', '.join(places)}]"

    def position(self):
        self.tensors["Ids"] = 'T.Tensor((64,), "int32")'
        return f"Ids[{self.one_of('bx', self.positions[-1])}]"

    def shape(self):
        return self.one_of(*[(self.m, self.n)] * 5, (self.m,), (self.n,))

    def allocate(self, shape, dtype, scopes):
        scope = self.rng.choice(scopes)
        buffer = Buffer(self.name(scope[0]), scope, shape, dtype or self.one_of(self.dtype, self.dtype, "float32"))
        static = ', scope="shared"' if scope == "shared" and self.chance(0.04) else ""
        self.allocations.append(f'{buffer.name} = T.alloc_{scope}({shape}, "{buffer.dtype}"{static})')
        if scope == "shared" and len(shape) == 2 and self.chance(0.04):
            self.allocations.append(
                f"T.annotate_layout({{{buffer.name}: tilelang.layout.make_swizzled_layout({buffer.name})}})"
            )
        self.buffers.append(buffer)
        return buffer

    def existing(self, shape, dtype, scopes, share, other_than=None):
        fitting = [
            buffer
            for buffer in self.buffers
            if buffer.shape == shape and buffer.scope in scopes and dtype in (None, buffer.dtype)
            if buffer is not other_than
        ]
        return self.rng.choice(fitting) if fitting and self.chance(share) else None

    def source(self, shape, dtype=None, scopes=TILES, share=0.8):
        """A buffer that holds something: one from before, or a new one that is loaded here."""
        if not (buffer := self.existing(shape, dtype, scopes, share)):
            buffer = self.allocate(shape, dtype, scopes)
            if self.chance(0.85):
                self.emit(f"T.copy({self.window('X', shape, buffer.dtype)}, {buffer.name})")
            else:
                with self.parallel(shape) as at:
                    self.emit(f"{buffer.name}[{at}] = {self.element('X', shape, buffer.dtype)}")
        buffer.is_unread = False
        return buffer

    def destination(self, shape, dtype=None, scopes=TILES, other_than=None):
        buffer = self.existing(shape, dtype, scopes, 0.4, other_than) or self.allocate(shape, dtype, scopes)
        buffer.is_unread = True
        return buffer

    @contextmanager
    def parallel(self, shape):
        indices = ", ".join("ij"[: len(shape)])
        with self.block(f"for {indices} in T.Parallel({', '.join(map(str, shape))}):"):
            yield indices

    def store(self, buffer):
        buffer.is_unread = False
        if self.chance(0.8):
            self.emit(f"T.copy({buffer.name}, {self.window('Y', buffer.shape, buffer.dtype)})")
        else:
            with self.parallel(buffer.shape) as at:
                self.emit(f"{self.element('Y', buffer.shape, buffer.dtype)} = {buffer.name}[{at}]")

    # Steps

    def steps(self, count):
        allowed = {step: weight for step, weight in STEPS.items() if self.depth < 2 or step not in BLOCKS}
        for step in self.rng.choices(list(allowed), list(allowed.values()), k=count):
            getattr(self, step)()

    def copy(self):
        source = self.source(self.shape())
        if self.chance(0.3):
            return self.store(source)
        destination = self.destination(source.shape, other_than=source)
        part = f"[: {source.shape[0] // 2}, :]" if len(source.shape) == 2 and self.m > 1 and self.chance(0.1) else ""
        return self.emit(f"T.copy({source.name}{part}, {destination.name}{part})")

    def fill(self):
        name = self.destination(self.shape()).name
        self.emit(self.one_of(f"T.clear({name})", f"T.fill({name}, 1)"))

    def operand(self, shape):
        kind = self.one_of(*["tile"] * 6, "row", "row", "column", "global", "turned", "shifted")
        if kind == "global":
            return self.element("X", shape, self.dtype)
        if len(shape) == 1:
            return f"{self.source(shape).name}[i]"
        if kind in ("row", "column"):
            return f"{self.source(shape[:1]).name}[i]" if kind == "row" else f"{self.source(shape[1:]).name}[j]"
        scopes = ["shared"] * 4 + ["fragment"] * self.chance(0.3)
        if kind == "turned":
            return f"{self.source(shape[::-1], scopes=scopes).name}[j, i]"
        if kind == "shifted":
            column = self.one_of(f"{shape[1] - 1} - j", f"(j + 1) % {shape[1]}", "j // 2", "0")
            return f"{self.source(shape, scopes=scopes).name}[i, {column}]"
        return f"{self.source(shape).name}[i, j]"

    def elementwise(self):
        shape = self.shape()
        a, b = self.operand(shape), self.operand(shape) if self.chance(0.6) else "2"
        value = self.one_of(
            f"{a} + {b}", f"{a} * {b}", f"T.max({a}, {b})", f'T.exp(T.cast({a}, "float32")) - {b}',
            f"T.if_then_else(i < bx, {a}, {b})",
        )  # fmt: skip
        destination = None if self.chance(0.2) else self.destination(shape)
        with self.parallel(shape) as at:
            place = f"{destination.name}[{at}]" if destination else self.element("Y", shape, self.dtype)
            self.emit(*self.one_of(
                *[[f"{place} = {value}"]] * 5,
                [f"value = {value}", f"{place} = value * value"],
                [f"if {self.one_of('i < bx', f'{a} > 0', 'i % 2 == 0')}:", f"    {place} = {value}"],
            ))  # fmt: skip

    def gemm(self):
        if self.m < 16 or (self.m * self.n < 4 * self.threads and self.chance(0.9)):
            return self.elementwise()
        depth = self.one_of(self.n, 32)
        dtype = self.dtype if "16" in self.dtype else self.one_of("float16", "float16", "float32", "int8")
        flips_a, flips_b = self.chance(0.1), self.chance(0.4)
        a = self.source((depth, self.m) if flips_a else (self.m, depth), dtype, ["shared"] * 3 + ["fragment"])
        b = self.source((self.n, depth) if flips_b else (depth, self.n), dtype, ["shared"], share=0.3)
        known = len(self.buffers)
        acc = self.destination((self.m, self.n), "int32" if dtype == "int8" else "float32", ["fragment"], other_than=a)
        options = ", transpose_A=True" * flips_a + ", transpose_B=True" * flips_b
        options += self.one_of("", "", "", ", policy=T.GemmWarpPolicy.FullRow", ", policy=T.GemmWarpPolicy.FullCol")
        if len(self.buffers) > known and self.chance(0.7):
            self.lines.insert(0, f"T.clear({acc.name})")
        elif len(self.buffers) > known:
            options += ", clear_accum=True"
        return self.emit(f"T.gemm({a.name}, {b.name}, {acc.name}{options})")

    def reduce(self):
        mostly_fragments = ["fragment"] * 5 + ["shared"] * self.chance(0.4)
        source, dim = self.source((self.m, self.n), scopes=mostly_fragments), self.one_of(0, 1, 1, 1)
        kept, adds = (source.shape[1 - dim],), self.chance(0.2)
        result = (self.source if adds else self.destination)(kept, source.dtype, mostly_fragments)
        result.is_unread = True
        operation = self.one_of("sum", "sum", "max", "max", "min", "absmax")
        self.emit(f"T.reduce_{operation}({source.name}, {result.name}, dim={dim}{', clear=False' * adds})")

    def reducer(self):
        source, name, (side, index) = (
            self.source((self.m, self.n)),
            self.name("r"),
            self.one_of((self.m, "i"), (self.n, "j")),
        )
        self.allocations.append(f'{name} = T.alloc_reducer(({side},), "float32", replication="all")')
        self.emit(f"T.clear({name})")
        with self.parallel(source.shape):
            self.emit(f"{name}[{index}] += {source.name}[i, j]")
        self.emit(f"T.finalize_reducer({name})", f"T.copy({name}, {self.window('Y', (side,), 'float32')})")

    def scan(self):
        source = self.source(self.shape())
        source.is_unread = True
        self.emit(
            f"T.cumsum({source.name}, dim={self.rng.randrange(len(source.shape))}{self.one_of('', ', reverse=True')})"
        )

    def atomic(self):
        source = self.source(self.shape())
        if self.chance(0.5):
            return self.emit(f"T.atomic_add({self.window('Y', source.shape, source.dtype)}, {source.name})")
        with self.parallel(source.shape) as at:
            place = self.element("Y", source.shape, source.dtype)
            return self.emit(f"T.atomic_{self.one_of('add', 'add', 'max')}({place}, {source.name}[{at}])")

    def transpose(self):
        source = self.source((self.m, self.n), scopes=["shared"])
        turned = self.destination((self.n, self.m), source.dtype, ["shared"], other_than=source)
        self.emit(f"T.transpose({source.name}, {turned.name})")

    def per_thread(self):
        lanes, name = self.one_of(2, 4, 8), self.name("l")
        self.allocations.append(f'{name} = T.alloc_local(({lanes},), "{self.dtype}")')
        span = (self.threads * lanes,)
        start = f"T.get_thread_binding() * {lanes}"
        origin = self.source(span, scopes=["shared"]).name if self.chance(0.4) else self.tensor("X", span, self.dtype)
        target = (
            self.destination(span, scopes=["shared"]).name if self.chance(0.4) else self.tensor("Y", span, self.dtype)
        )
        for statement in (f"{name}[v] = {origin}[{start} + v]", f"{target}[{start} + v] = {name}[v] * 2"):
            with self.block(f"for v in T.{self.one_of('vectorized', 'vectorized', 'serial', 'unroll')}({lanes}):"):
                self.emit(statement)

    def scalars(self):
        source = self.source((self.m, self.n), scopes=["shared"] * 3 + ["fragment"])
        total = self.destination((self.m,))
        with self.parallel((self.m,)):
            self.emit(f"{total.name}[i] = 0")
            with self.block(f"for j in T.serial({self.n}):"):
                self.emit(f"{total.name}[i] += {source.name}[i, j]")

    def let(self):
        name = self.name("at")
        self.emit(f"{name} = {self.one_of(self.position(), f'(bx + {self.positions[-1]}) % 4')}")
        self.positions.append(name)
        self.copy()

    def var(self):
        name = self.name("count")
        self.allocations.append(f'{name} = T.alloc_var("int32", init=0)')
        self.emit(f"{name} += {self.one_of('1', self.position())}")
        self.positions.append(name)
        self.copy()

    def view(self):
        source, name = self.source((self.m, self.n)), self.name("v")
        shape = self.one_of((self.m * self.n,), (self.m * 2, self.n // 2))
        self.emit(f"{name} = T.{self.one_of('reshape', 'view')}({source.name}, {shape})")
        self.store(Buffer(name, source.scope, shape, source.dtype))

    def barrier(self):
        self.source(self.shape(), scopes=["shared"]).is_unread = True
        self.emit("T.sync_threads()")

    def async_copy(self):
        tile = self.destination((self.m, self.n), scopes=["shared"])
        window = self.window("X", tile.shape, tile.dtype)
        if self.depth or self.chance(0.5):
            return self.emit(f"T.async_copy({window}, {tile.name})", "T.ptx_wait_group(0)")
        name = self.name("arrived")
        self.allocations.append(f"{name} = T.alloc_barrier({self.threads})")
        return self.emit(
            f"T.tma_copy({window}, {tile.name}, barrier={name})",
            f"T.barrier_arrive({name})",
            f"T.barrier_wait({name}, 0)",
        )

    def loop(self):
        index = self.name("k")
        trips = self.one_of(*["4"] * 6, "2", "1", "bx + 1", None) or self.position()
        pipelined = f"T.Pipelined({trips}, num_stages={self.one_of(0, 1, 2, 2, 2, 3)})"
        with self.block(f"for {index} in {self.one_of(*[pipelined] * 5, f'T.serial({trips})', 'T.unroll(2)')}:"):
            self.positions.append(index)
            self.steps(self.one_of(1, 1, 2))
            if self.chance(0.4):
                self.store_unread()

    def condition(self):
        test = self.one_of("bx < 2", f"{self.positions[-1]} + bx > 0", None, "T.get_thread_binding() < 32")
        with self.block(f"if {test or f'{self.position()} > 0'}:"):
            self.steps(1)
        if self.chance(0.25):
            with self.block("else:"):
                self.steps(1)

    def store_unread(self):
        for buffer in self.buffers:
            if buffer.is_unread and self.chance(0.95):
                self.store(buffer)

    def text(self):
        self.steps(self.one_of(1, 1, 2, 2, 3))
        self.store_unread()
        configs = {key: True for key, share in PASS_CONFIGS.items() if self.chance(share)}
        symbols = [f'{name} = T.dynamic("{name}")' for name in ("height", "width") if getattr(self, name) == "dynamic"]
        body = [f"with T.Kernel(4, threads={self.threads}) as bx:", *indented(self.allocations + self.lines)]
        declared = [f"{name}: {annotation}" for name, annotation in self.tensors.items()]
        if self.chance(0.3):
            function = [f"def kernel({', '.join(self.tensors)}):", *indented(symbols + declared + body)]
        else:
            inner = ["@T.prim_func", f"def main({', '.join(declared)}):", *indented(body), "return main"]
            function = ["def kernel():", *indented(symbols + inner)]
        return "\n".join([HEADER, f"@tilelang.jit(pass_configs={configs})", *function, ""])


def indented(lines):
    return ["    " + line for line in lines]
