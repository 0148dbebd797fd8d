import pytest


def test_with_no_tile_it_surveys_the_envelope(command):
    run = command("ascend", "--sweep")
    assert run.status == 0
    for figure in ("81.92", "163.8", "256x224x128", "512x512x128", "1.004", "6.38x"):
        assert figure in run.out


def test_a_tile_gets_its_schedule_and_its_envelope(command):
    answer = command("ascend", "--tile", 128, 128, 32, "--json").json
    assert (answer["schedule"]["ii_cycles"], answer["envelope"]["period_cycles"], answer["survey"]) == (245, 164, None)


def test_a_tile_may_be_one_word_and_come_with_the_sweep(command):
    answer = command("ascend", "--tile", "128x128x32", "--num-stages", 3, "--dtype", "hf32", "--sweep", "--json").json
    assert (answer["schedule"]["num_stages"], answer["envelope"]["dtype"]) == (3, "hf32")
    assert len(answer["survey"]["sweep"]) == 32


def test_an_element_wise_loop(command):
    schedule = command("ascend", "--vector", 32, 32, "--json").json["schedule"]
    assert (schedule["ii_cycles"], schedule["bound_by"]) == (732, "Vector")


@pytest.mark.parametrize(("tile", "code"), [("512x512x512", "ascend-capacity"), ("320x256x64", "l0c-overflow")])
def test_a_refusal_and_an_overflow_exit_with_1(command, tile, code):
    run = command("ascend", "--tile", tile)
    assert run.status == 1 and f"[{code}]" in run.out


@pytest.mark.parametrize(
    "flags",
    [
        *("--tile 0 64 64", "--tile 64 -1 64", "--tile 64 64", "--tile 1.5 64 64", f"--tile {2**31 + 1} 64 64"),
        *("--dtype fp64", "--dtype bf61", "--device H100", "--device 910B3", "--num-stages 2", "--strided"),
        *("--vector 8 8 --epilogue relu", "--vector 8 8 --tile 16 16 16", "--tilelang-version 0.2"),
    ],
)
def test_bad_input_is_one_line(command, flags):
    run = command("ascend", *flags.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
