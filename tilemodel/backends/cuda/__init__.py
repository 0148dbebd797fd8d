"""The CUDA passes. `pipeline.py` lists them in order; `lowered.py` holds the value that each takes and returns."""
