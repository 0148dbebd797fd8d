"""One load from a tensor of odd width, which asks for an instruction that it cannot have."""

import tilelang
import tilelang.language as T


@tilelang.jit
def requested_load(request, width=50257):
    @T.prim_func
    def kernel(logits: T.Tensor((64, width), "float16"), out: T.Tensor((64, 128), "float16")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 128), "float16")
            if request == "T.tma_copy":
                T.tma_copy(logits[0, 0], tile, barrier=T.alloc_barrier(128))
            elif request == "T.async_copy":
                T.async_copy(logits[0, 0], tile)
            else:
                T.copy(logits[0, 0], tile, prefer_instruction="tma")
            T.copy(tile, out)

    return kernel
