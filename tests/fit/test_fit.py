"""The fit, on timings made from known constants."""

import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import tilemodel as tm
from tilemodel.fit.__main__ import main
from tilemodel.fit.timings import read_timings
from tilemodel.models.speed.calibration import read_calibration

TRUTH = Path(__file__).parents[1] / "tuning" / "calibration_format1.json"
HEADER = "M,N,K,block_M,block_N,block_K,num_stages,threads,time_us\n"


def saved(tmp_path, rows):
    path = tmp_path / "times.csv"
    path.write_text(HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture
def made_up(tmp_path):
    rng, rows = random.Random(0), []
    for _ in range(40):
        m, n, k = (16 * rng.choice([1, 3, 8, 30, 100, 400]) for _ in range(3))
        for config in product((32, 128), (32, 128), (32, 64), (0, 2, 4), (128,)):
            named = dict(zip(("block_M", "block_N", "block_K", "num_stages", "threads"), config, strict=True))
            rows.append(
                (m, n, k, *config, tm.estimate_time(m=m, n=n, k=k, **named, device="4090", calibration=TRUTH).time_us)
            )
    return saved(tmp_path, rows)


def test_the_fit_finds_the_constants_that_made_the_timings(made_up, tmp_path, capsys):
    output = tmp_path / "mine.json"
    assert main([str(made_up), "--device", "4090", "--folds", "2", "--output", str(output)]) == 0
    found, truth = (read_calibration(path).constants for path in (output, TRUTH))
    # A GEMM of one wave pays for the launch and one prologue, so timings tell little but their sum.
    assert found.launch_ns + found.prologue_ns == pytest.approx(truth.launch_ns + truth.prologue_ns, rel=0.15)
    for name in ("load_latency_ns", "l2_bytes_per_ns"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name), rel=0.15)
    assert "fitted, on shapes left out" in capsys.readouterr().out
    assert tm.advise(m=64, n=64, k=64, device="4090", calibration=output).calibrated


def test_regret_is_the_geometric_mean_of_picked_over_best(tmp_path):
    times = {64: [4, 1, "inf"], 128: [3, 3.0]}
    rows = [(m, 64, 64, 16 << rank, 64, 32, 2, 128, time) for m in times for rank, time in enumerate(times[m])]
    timings = read_timings(saved(tmp_path, rows))
    smallest_first = np.array([config.block_M for config in timings.configs], dtype=float)
    assert timings.regret(smallest_first) == {"first_pick": 2.0, "best_of_five": 1.0}


def test_no_shape_is_in_two_folds(made_up):
    timings = read_timings(made_up)
    pairs = {(problem[:3], fold) for problem, fold in zip(timings.problems, timings.folds(5), strict=True)}
    assert len(pairs) == len({shape for shape, _ in pairs})
    assert {fold for _, fold in pairs} == set(range(5))


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ((1, 1, 1, 16, 16, 16, 2, 32, -1), [], "row 2: time_us must be a positive number"),
        ((1, 1, 1, 16, 16, 16, 2, 32, "inf"), [], "no rows with a finite time"),
        ((1, 1, 1, 16, 16, 16, 2, 32, 5), [], "5 folds need as many shapes"),
        ((1, 1, 1, 16, 16, 16, 2, 32, 5), ["--output", "times.csv"], "is the input"),
    ],
)
def test_bad_timings_get_one_line(tmp_path, monkeypatch, capsys, row, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert main([str(saved(tmp_path, [row])), "--device", "H100", *flags]) == 2
    assert cause in capsys.readouterr().err


def one_run(tmp_path, time_us, block_M="64"):
    path = tmp_path / "times.csv"
    header = "M;N;K;block_M;block_N;block_K;num_stages;threads;time_us"
    path.write_text(f"{header}\n512;512;512;{block_M};64;32;2;128;{time_us}\n", encoding="utf-8")
    return read_timings(path)


@pytest.mark.parametrize("typed", ["2618.5", "2618,5", "2,618.5", "2.618,5", "2\xa0618,5", "2.6185e3"])
def test_a_time_is_read_with_either_decimal_mark(tmp_path, typed):
    assert list(one_run(tmp_path, typed).times_us) == [2618.5]


def test_an_ambiguous_time_or_a_bad_size_names_its_row(tmp_path):
    with pytest.raises(tm.InputError, match="row 2: the comma in time_us '2,618' may mark decimals or thousands"):
        one_run(tmp_path, "2,618")
    with pytest.raises(tm.InputError, match="row 2: block_M must be a whole number from 1 to"):
        one_run(tmp_path, "1.5", block_M="0")
