import tilemodel as tm


def predict(case):
    occupancy = tm.estimate_occupancy(
        target=case["device"], threads=case["threads"], shared_bytes=case["shared_bytes"], registers=case["registers"]
    )
    return {"blocks_per_sm": occupancy.blocks_per_sm, "limited_by": sorted(occupancy.limited_by)}
