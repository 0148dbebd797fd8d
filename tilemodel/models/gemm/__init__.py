"""Which instruction a T.gemm becomes."""
