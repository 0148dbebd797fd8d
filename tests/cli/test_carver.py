import pytest


def test_with_no_flags_it_ranks_a_square_matmul_on_an_h100(command):
    run = command("carver", "--json")
    assert (run.status, len(run.json["hints"]), run.json["policy_class"]) == (0, 10, "TensorCorePolicy")
    assert run.json["hints"][0]["config"] == {
        "block_M": 64,
        "block_N": 128,
        "block_K": 32,
        "num_stages": 2,
        "threads": 128,
    }


def test_the_textbook_report_has_its_worked_figures(command):
    run = command("carver", "--policy", "textbook", "--self-test")
    assert run.status == 0
    for figure in ("4,328.5", "1,644.2", "6.58e+09", "729", "154", "16x32x2048", "131,072", "464,896"):
        assert figure in run.out


def test_the_machines_figures_can_be_replaced(command):
    answer = command("carver", "--smem-cap", 232448, "--cores", 100, "--topk", 3, "--json").json
    assert (answer["machine"]["smem_cap_bytes"], answer["machine"]["sms"], len(answer["hints"])) == (232448, 100, 3)


@pytest.mark.parametrize(
    "flags", ["--op gemv --n 1024", "--op elementwise --shape 1024x64", "--op reduction --shape 64,4096"]
)
def test_other_operators(command, flags):
    answer = command("carver", *flags.split(), "--json").json
    assert answer["problem"]["op"] == flags.split()[1] and answer["hints"]


def test_one_tile_can_be_scored(command):
    assert command("carver", "--block", "128x128", "--rstep", 64, "--json").json["smem_bytes"] == 2 * 256 * 64 * 2


@pytest.mark.parametrize(
    ("flags", "code"),
    [("--m 1000 --n 1000", "no-hints"), ("--m 1000 --policy textbook --self-test", "self-test-failed")],
)
def test_an_empty_answer_and_a_failed_self_test_exit_with_1(command, flags, code):
    run = command("carver", *flags.split())
    assert run.status == 1 and f"[{code}]" in run.out


@pytest.mark.parametrize(
    "flags",
    [
        *("--m 0", "--n -4", "--k 1.5", f"--m {2**31 + 1}", "--smem-cap lots", "--cores 0", "--topk 0"),
        *("--device H10", "--dtype fp61", "--policy best", "--rstep 32", "--block 64x64 --topk 3", "--block 64"),
    ],
)
def test_bad_input_is_one_line(command, flags):
    run = command("carver", *flags.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
