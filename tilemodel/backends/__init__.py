"""What the compiler makes of a kernel: one module for each of its passes."""
