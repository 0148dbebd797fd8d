from tilemodel import KernelFile

TEMPLATE = """\
import tilelang
import tilelang.language as T

@tilelang.jit
def arena():
    @T.prim_func
    def main(X: T.Tensor((9, 4, 2048), "float32"), Y: T.Tensor((9, 4, 2048), "float32")):
        with T.Kernel(1, threads=128):
            {body}

    return main
"""


def source_of(case):
    """Each step is one loop, which fills the buffers that start there and empties those that end there."""
    buffers = [(row, name, size // 4, first, last) for row, (name, size, first, last) in enumerate(case["buffers"])]
    lines = [f'{name} = T.alloc_shared(({floats},), "float32")' for _, name, floats, _, _ in buffers]
    for step in sorted({step for *_, first, last in buffers for step in (first, last)}):
        # The store gives every loop several statements: a lifetime that ends deeper than it began is lengthened.
        lines += ["for k in T.serial(4):", f"    Y[8, k, {step}] = 0"]
        for row, name, floats, first, last in buffers:
            if first == step:
                lines.append(f"    T.copy(X[{row}, k, :{floats}], {name})")
            if last == step:
                lines.append(f"    T.copy({name}, Y[{row}, k, :{floats}], disable_tma=True)")
    return TEMPLATE.format(body=("\n" + " " * 12).join(lines))


def predict(case):
    version = case.get("tilelang", "0.1.15")
    report = KernelFile(text=source_of(case)).explain(target="sm_90a", tilelang_version=version, advice=False).kernel
    return {
        "dynamic_shared_bytes": report.dynamic_shared_bytes,
        "offsets": {buffer.name: buffer.offset for buffer in report.buffers},
    }
