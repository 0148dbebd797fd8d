from tilemodel import estimate_time

KEYWORDS = {"M": "m", "N": "n", "K": "k", "trans_A": "trans_a", "trans_B": "trans_b"}


def predict(case):
    keywords = {KEYWORDS.get(name, name): value for name, value in case.items()}
    return {"cost": estimate_time(**keywords, compiler="triton").time_us}
