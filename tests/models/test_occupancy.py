"""The numbers themselves are replayed from NVIDIA's calculator, in oracle/corpora/occupancy.jsonl."""

import tilemodel as tm


def test_without_a_register_count_the_answer_is_an_upper_bound():
    bound = tm.estimate_occupancy(target="H100", threads=256, shared_bytes="32 KiB")
    exact = tm.estimate_occupancy(device="H100", threads=256, shared_bytes="32 KiB", registers=128)
    assert str(bound).startswith(f"At most {228 // 33} blocks per SM, limited by shared memory")
    assert str(exact).startswith(f"{65536 // (256 * 128)} blocks per SM, limited by registers")
