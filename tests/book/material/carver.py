"""The cases and excerpts of book/carver.ipynb."""

from pprint import pformat

from tests.book.cases import Cases, from_corpus, grid
from tests.oracle.excerpts import Citation, Excerpt, Message
from tilemodel import carve, describe_device

STATIC_LIMIT_BYTES = 48 * 1024
TARGETS = ("sm_80", "sm_86", "sm_89", "sm_90")
SHALLOWEST_K = 512  # below that, carver clips the tile that it writes to the shape of A
LONGEST_SIDE = 2**16


def is_power_of_two(size):
    return size.bit_count() == 1


def is_half_matmul(given):
    """A product of 16-bit floats that carver plans for tensor cores."""
    params = given["params"]
    return (
        (given["op"], given["policy"]) == ("matmul", "auto")
        and given["device"]["arch"] in TARGETS
        and params.get("in_dtype") == params.get("out_dtype") in ("float16", "bfloat16")
        and params.get("accum_dtype") == "float32"
        and not params["trans_A"]
        and all(16 <= params[side] <= LONGEST_SIDE for side in "MNK")
    )


def is_round_problem(given):
    return (
        is_half_matmul(given)
        and given["device"]["smem_cap"] == STATIC_LIMIT_BYTES
        and given["params"]["trans_B"]
        and given["params"]["K"] >= SHALLOWEST_K
        and all(is_power_of_two(given["params"][side]) for side in "MNK")
    )


def tile_case(given, observed):
    if is_round_problem(given):
        gpu = {"sms": given["device"]["sms"], "target": given["device"]["arch"]}
        return {side: given["params"][side] for side in "MNK"} | gpu, observed["hints"][0]["block"]
    return None


def depth_case(given, observed):
    if is_round_problem(given):
        hint = observed["hints"][0]
        (m, n), (depth,) = hint["block"], hint["rstep"]
        return {"m": m, "n": n, "K": given["params"]["K"], "stages": hint["pipeline_stage"]}, depth
    return None


def traffic_case(given, observed):
    if is_half_matmul(given):
        (m, n), params = given["tile"], given["params"]
        if 16 <= n < params["N"] and 16 <= m < params["M"] and params["K"] >= SHALLOWEST_K:
            return {"m": m, "n": n, "K": params["K"], "transpose_B": params["trans_B"]}, round(observed["traffic"])
    return None


def package_tile(M, N, K, sms, target):
    gpu = describe_device("a GPU", compute_capability=target, sms=sms)
    return carve(m=M, n=N, k=K, device=gpu, topk=1).hints[0].block


CASES = {
    "tile": Cases(
        "16-bit matmuls; M, N and K powers of two; K from 512.",
        from_corpus("carver", tile_case),
        package=package_tile,
        more_inputs=grid(M=(16, 256, 16384), N=(16, 32, 128, 32768), K=(2048,), sms=(46, 114), target=TARGETS[2:]),
    ),
    "depth": Cases("the first hints of the chapter's matmuls.", from_corpus("carver", depth_case)),
    "traffic": Cases("16-bit tiles with sides from 16; K from 512.", from_corpus("carver_tiles", traffic_case)),
}


def printed_hints():
    from tests.oracle.recorders.carver import run_real_matmul

    return pformat(run_real_matmul(4096, 4096, 4096)[0].to_dict(), sort_dicts=False)


POLICY = "tilelang/carver/roller/policy/"

EXCERPTS = {
    "traffic": Citation("`_compute_memory_traffic`", POLICY + "default.py", 398, "def _compute_memory_traffic"),
    "costs": Citation("`compute_tile_dict`", POLICY + "default.py", 537, "def compute_tile_dict"),
    "search": Citation("`dfs_smem_tile`", POLICY + "default.py", 96, "def dfs_smem_tile"),
    "limits": Citation("`CUDA`", "tilelang/carver/arch/cuda.py", 153, "self.smem_cap ="),
    "stages": Citation("`matmul_analysis.py`", "tilelang/carver/matmul_analysis.py", 567, "in {80, 90}"),
    "finish": Citation("`_assign_block_size`", POLICY + "tensorcore.py", 262, "def _assign_block_size"),
    "hints": Excerpt(printed_hints, language="python"),
    "no_card": Message("Cannot find cuda device 0.", "tilelang/carver/arch/cuda.py", 148),
}
