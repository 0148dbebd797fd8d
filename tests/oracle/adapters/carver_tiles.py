"""Carver's costs for one tile, under the corpus's names."""

from tests.oracle.adapters.carver import arguments
from tilemodel import InputError, score_tile

NOT_COMPUTED = -1


def predict(case):
    try:
        score = score_tile(**arguments(case), block=case["tile"], rstep=case["rstep"])
    except InputError as error:
        return {"crashes": str(error).startswith("carver scores no tile")}
    return {
        "rstep": score.rstep,
        "traffic": score.traffic_bytes,
        "smem_cost": score.smem_bytes,
        "block_per_SM": score.blocks_per_sm or NOT_COMPUTED,
        "num_wave": score.waves or NOT_COMPUTED,
        "grid_size": score.grid_blocks or NOT_COMPUTED,
        "valid": score.valid,
        "shape_valid": score.shape_valid,
    }
