"""A kernel for Ascend as a program for the Ascend model: one loop of loads and a GEMM, or of element-wise work."""
