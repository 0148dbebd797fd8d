"""Ask TileLang's real carver what one given tile of a matmul costs."""

import contextlib

from tilelang.carver.matmul_analysis import get_tensorized_func_and_tags
from tilelang.carver.roller.policy import DefaultPolicy, TensorCorePolicy

from tests.oracle.recorders.carver import crash_as_observation, described_template, draw_problem

SIDES = [1, 3, 8, 16, 24, 29, 32, 48, 64, 64, 96, 128, 128, 256, 512]


def sample(rng):
    case = draw_problem(rng, "matmul")
    tile = [min(rng.choice(SIDES), case["params"][axis]) for axis in "MN"]
    return {**case, "tile": tile, "rstep": rng.choice([None, None, None, 16, 32, 64, 128])}  # None: carver's choice


def make_policy(problem, name):
    func, tags = problem.equivalent_function(), None
    if name == "auto":
        with contextlib.suppress(ValueError):  # recommend_hints, too, swallows "Unsupported architecture"
            tensorized, tags = get_tensorized_func_and_tags(func, problem.arch.target, allow_gemv=True)
    if tags:
        return TensorCorePolicy.from_prim_func(tensorized, problem.arch, tags)
    return DefaultPolicy.from_prim_func(func, problem.arch)


@crash_as_observation
def observe(case):
    with described_template(case) as problem:
        policy = make_policy(problem, case["policy"])
        (node,) = policy.ordered_nodes
        rstep = policy._assign_reduce_step(node)
        if case["rstep"] is not None:
            rstep = dict.fromkeys(rstep, case["rstep"])
        sides = [side for side, axis in zip(case["tile"], "MN", strict=True) if case["params"][axis] > 1]
        tile = policy.compute_tile_dict(sides or [1], {node: rstep})
        return {
            "rstep": [int(step) for step in rstep.values()],
            "traffic": float(tile.traffic),
            **{key: int(getattr(tile, key)) for key in ("smem_cost", "block_per_SM", "num_wave", "grid_size")},
            "valid": tile.valid,
            "shape_valid": bool(tile.valid and policy.check_tile_shape_isvalid(tile)),
        }
