"""Where a kernel's arguments come from, in `check` and in `explain`."""

import pytest

import tilemodel as tm
from tests.projects import HEADER, source, staging, write

EAGER = """
@tilelang.jit
def stage(X, rows=64):
    length, columns = T.const("length, columns")
    X: T.Tensor((length, columns), T.float32)
    Y = T.empty((length, columns), T.float32)
    with T.Kernel(T.ceildiv(length, rows), threads=128) as block:
        tile = T.alloc_shared((rows, columns), T.float32)
        T.copy(X[block * rows, 0], tile, disable_tma=True)
        T.copy(tile, Y[block * rows, 0], disable_tma=True)
    return Y
"""
TILING = """
@dataclass(frozen=True)
class Tiling:
    columns: int
    rows: int = 16
""" + staging("length, tiling: Tiling", "rows, columns = tiling.rows, tiling.columns")


@pytest.fixture
def checked(tmp_path):
    def check(text, settings_file="", **options):
        write(tmp_path, {"k.py": text, "pyproject.toml": settings_file})
        (kernel,) = tm.check(tmp_path / "k.py", **{"target": "sm_89", **options}).kernels
        return kernel

    return check


CALLERS = {
    "a script": "stage(960, 96, 32)",
    "an autograd function": """
        class Stage(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, rows):
                ctx.save_for_backward(x)
                return stage(*x.shape, rows)(x)

        Stage.apply(torch.randn(960, 96), 32)
    """,
    "under __main__": "if __name__ == '__main__':\n    n = 96\n    stage(10 * n, columns=n, rows=32)",
    "a main's defaults": "def main(n=96):\n    stage(960, n, **{'rows': 32})",
    "argparse": """
        def main(n, tune):
            stage(960, n, 64 if tune else 32)
        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("-n", "--row-size", type=int, default="96")
            parser.add_argument("--tune", action="store_true")
            args, _ = parser.parse_known_args()
            main(args.row_size, args.tune)
    """,
    "a wrapper under a test": """
        def wrapper(x):
            x = x.contiguous().view(-1, x.size(-1))
            return stage(*x.shape, rows=x.element_size() * 16)(x)
        def test_it():
            wrapper(torch.randn(10, 96, 96, device="cuda").to(torch.float16) * 2)
    """,
    "a parametrised test": """
        @pytest.mark.parametrize("rows", [32])
        @pytest.mark.parametrize("length, n", [pytest.param(960, 96, id="small")])
        def test_it(length, n, rows):
            stage(length, n, rows)
    """,
    "a class": """
        class Op:
            def __init__(self, n=96):
                self.config = {"columns": n, "rows": 32}
            def forward(self, x):
                return stage(960, **self.config)(x)
    """,
    "an assertion": "def wrapper(x):\n    _, n = x.shape\n    assert n == 96\n    stage(960, n, 32)",
    "past what cannot be read": """
        def main():
            import missing
            if missing.is_broken():
                raise RuntimeError
            for _ in range(10**9):
                missing.warm_up()
            stage(960, 96, 32)
    """,
    "not where failure is expected": """
        def test_it():
            with pytest.raises(Exception):
                stage(960, 96, 4096)
            stage(960, 96, 32)
    """,
}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_call_gives_the_arguments(caller, checked):
    kernel = checked(source(after=CALLERS[caller]))
    assert (kernel.arguments, kernel.guessed) == ({"length": 960, "columns": 96, "rows": 32}, ())
    assert (kernel.verdict, kernel.shared_bytes) == ("works", 32 * 96 * 4)


@pytest.mark.parametrize(
    "call", ["stage(torch.empty((960, 96)), 32)", "stage.compile(length=960, columns=96, rows=32)"]
)
def test_an_eager_kernel_takes_its_sizes_from_its_tensors(call, checked):
    assert checked(source(EAGER, call)).arguments == {"length": 960, "columns": 96, "rows": 32}


@pytest.mark.parametrize(("output", "verdict"), [("N", "works"), ("N * 2", "refused")])
def test_a_size_that_only_an_output_has_plainly_is_given_by_keyword(output, verdict, checked):
    """As TirTemplate.create has it: outputs are among the buffers in which it looks for each T.const."""
    halves = f"""
        @tilelang.jit
        def unpack(X):
            N = T.const("N")
            X: T.Tensor((N // 2,), T.uint8)
            Y = T.empty(({output},), T.uint8)
            with T.Kernel(N) as i:
                Y[i] = X[i // 2]
            return Y

        unpack.compile(N=512)
    """
    assert checked(source("pass", halves)).verdict == verdict


def test_each_origin_wins_over_the_next(checked):
    tuned = "@tilelang.autotune(configs=[{'d': 4, 'e': 4}])\n"
    parameters = "length, a=5, b=5, c=5, d=5, e=5, f=5, columns=8, rows=8"
    text = source(staging(parameters, decorators=tuned), "def wrapper(n):\n    stage(n, a=3, b=3, c=3, d=3)")
    text = "# <typecheck> a=2, b=2\n" + text
    kernel = checked(text, "[tool.tilemodel.arguments]\na = 9\nb = 9\nc = 2", settings={"a": 1})
    assert [kernel.arguments[name] for name in "abcdef"] == [1, 2, 2, 3, 4, 5]
    origins = ["set", "settings", "settings", "call", "autotuner", "default", "guess"]
    assert [kernel.origins[name] for name in (*"abcdef", "length")] == origins


def test_a_caller_beats_a_default_that_is_too_big(checked):
    kernels = staging("length=4096, columns=128, rows=512")
    assert checked(source(kernels)).fails
    assert checked(source(kernels, "def wrapper(x):\n    stage(x.shape[0], rows=64)")).verdict == "works"


def test_a_default_is_only_a_guess_where_the_caller_passes_something_unknown(checked):
    kernel = checked(source(staging("length=4096, columns=128, rows=256"), "import far\nstage(rows=far.rows())"))
    assert (kernel.verdict, kernel.guessed, kernel.fails) == ("too big", ("rows",), False)


def test_of_several_calls_the_one_that_fails_is_reported(checked):
    kernel = checked(source(after="stage(4096, 128, 32)\nstage(4096, 128, 256)"))
    assert (kernel.arguments["rows"], kernel.fails) == (256, True)


@pytest.mark.parametrize(
    "caller",
    ["try:\n    stage(4096, 128, 256)\nexcept Exception:\n    pass", "if torch.x():\n    stage(4096, 128, 256)"],
)
def test_a_call_that_may_not_happen_or_may_be_caught_does_not_fail_the_run(caller, checked):
    kernel = checked(source(after=caller))
    assert (kernel.verdict, kernel.fails) == ("too big", False)


def test_what_an_unknown_condition_chooses_is_a_guess(checked):
    caller = """
        def pick(x):
            if x.sum() > 0:
                return 16
            return 32
        def wrapper(x):
            columns = 64
            if x.mean() > 0:
                columns = 128
            stage(4096, columns, pick(x))
    """
    assert checked(source(after=caller)).guessed == ("columns", "rows")


def test_guesses_go_through_the_wrapper_so_that_they_agree(checked):
    caller = "def wrapper(x):\n    length, hidden = x.shape\n    stage(length, hidden, rows=8192 // hidden)"
    kernel = checked(source(after=caller))
    assert kernel.arguments["rows"] * kernel.arguments["columns"] == 8192
    assert kernel.guessed == ("length", "columns", "rows")


def test_a_wrappers_input_is_guessed_as_the_kernel_behind_it_would_have_it(checked):
    caller = "def wrapper(x, rows):\n    length, columns = x.shape\n    stage(length, columns, rows)"
    kernel = checked(source(staging("length, columns, rows=24"), caller))
    assert kernel.arguments == checked(source(staging("length, columns, rows=24"))).arguments
    assert kernel.guessed == ("length", "columns", "rows")


def test_a_guess_that_a_wrapper_makes_negative_is_replaced(checked):
    kernel = checked(source(after="def wrapper(x):\n    length, dim = x.shape\n    stage(length, dim - 512)"))
    assert kernel.verdict == "works" and kernel.arguments["columns"] > 0


def test_the_guess_that_does_most_to_overfill_the_card_is_the_one_that_is_shrunk(checked):
    kernel = checked(
        source(staging("length, extra, rank", "rows, columns = 8 * rank, 8 * rank + extra")), target="sm_90a"
    )
    assert (kernel.verdict, kernel.arguments["extra"]) == ("works", 128)


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ("assert columns == 80", lambda n: n == 80),
        ("assert columns % 48 == 0", lambda n: n % 48 == 0),
        ("assert columns < 40", lambda n: n < 40),
        ("if columns not in (72, 88): raise ValueError", lambda n: n in (72, 88)),
    ],
)
def test_a_guess_meets_the_kernels_own_checks(check, holds, checked):
    kernel = checked(source(staging(before=check)))
    assert kernel.verdict == "works" and holds(kernel.arguments["columns"])


def test_a_kernel_that_rejects_every_guess_has_no_verdict(checked):
    kernel = checked(source(staging(before="assert columns * columns == 49")))
    assert (kernel.verdict, kernel.rests_on_guess) == ("unknown", True)


def test_a_slip_fails_whatever_is_guessed(checked):
    text = source(staging("length, columns, is_causal, dtype, rows=8")).replace("T.copy(tile", "T.coppy(tile")
    assert checked(text).fails


def test_a_failure_counts_only_if_no_guess_bears_on_it(checked):
    fixed = checked(source(staging("length, columns=128, rows=256")))
    assert (fixed.verdict, fixed.guessed, fixed.fails) == ("too big", ("length",), True)
    resting = checked(source(staging("length, columns, rows=256")))
    assert (resting.verdict, resting.rests_on_guess, resting.fails) == ("too big", True, False)


@pytest.mark.parametrize("rows", [[512, 256, 64], [512, 256]])
def test_the_autotuner_needs_one_configuration_that_works(rows, checked):
    tuned = f"@tilelang.autotune(configs=[dict(rows=rows) for rows in {rows}])\n"
    kernel = checked(source(staging(decorators=tuned), "stage(4096, 128)"))
    assert (kernel.arguments["rows"], kernel.fails) == ((64, False) if 64 in rows else (512, True))


def test_a_function_for_the_configurations_may_take_the_calls_arguments_unnamed(checked):
    tuner = "@tilelang.autotune(configs=lambda *args, **kwargs: [{'rows': args[1] // 2}])\n"
    kernel = checked(source(staging("length, columns, rows=None", decorators=tuner), "stage(4096, 64)"))
    assert (kernel.verdict, kernel.arguments["rows"]) == ("works", 32)


@pytest.mark.parametrize(
    ("ending", "verdict", "fails"),
    [
        ("tilelang.compile(main)", "too big", True),
        ("tilelang.compile(main, target='metal')", "too big", False),
        ("with pytest.raises(RuntimeError):\n        tilelang.compile(main)", "too big", False),
        ("import ir\n    found = []\n    ir.visit(main, found.append)\n    assert found", "unknown", False),
    ],
)
def test_a_kernel_that_is_meant_to_fail_or_for_another_back_end_does_not_fail_the_run(ending, verdict, fails, checked):
    test = staging("", "length, columns, rows = 4096, 128, 256", name="test_it").replace("@tilelang.jit\n", "")
    kernel = checked(source(test.replace("return main", ending)))
    assert (kernel.verdict, kernel.fails) == (verdict, fails)


def test_the_autotuner_as_an_object(checked):
    plain = staging("length=512, columns=64, rows=None").replace("@tilelang.jit\n", "")
    call = "from tilelang.autotuner import AutoTuner\nAutoTuner.from_kernel(kernel=stage, configs=[{'rows': 16}]).run()"
    assert checked(source(plain, call)).shared_bytes == 16 * 64 * 4


@pytest.mark.parametrize(
    ("after", "settings", "tiling"),
    [
        ("stage(512, Tiling(96))", {}, {"columns": 96, "rows": 16}),
        ("stage(512, Tiling(96))", {"tiling.rows": 32}, {"columns": 96, "rows": 32}),
        ("", {"length": 512, "tiling": {"columns": 48}}, {"columns": 48, "rows": 16}),
    ],
)
def test_a_dataclass_is_followed_or_given(after, settings, tiling, checked):
    kernel = checked(source(TILING, after), settings=settings)
    assert (kernel.arguments["tiling"], kernel.guessed) == (tiling, ())
    assert kernel.shared_bytes == tiling["rows"] * tiling["columns"] * 4


def test_a_field_that_the_dataclass_lacks_is_named():
    with pytest.raises(tm.InputError, match="unknown field of tiling 'row'; choose from columns, rows"):
        tm.explain(source(TILING), settings={"length": 512, "tiling.row": 8})


def test_a_comment_is_for_the_kernel_that_it_names_or_else_the_next(tmp_path):
    first, second, third = (staging(name=name) for name in ("first", "second", "third"))
    text = f"{HEADER}# <typecheck> columns=8{first}# <typecheck> columns=16{second}{third}"
    text += "# <typecheck> columns=24\nDOC = '# <typecheck> columns=0'\n"
    text = text.replace("def third", "# <typecheck> columns=32, kernel=third\ndef third")
    kernels = tm.check(write(tmp_path, {"k.py": text})).kernels
    assert [kernel.arguments["columns"] for kernel in kernels] == [8, 16, 32]


def test_a_comment_is_never_run_and_a_bad_one_is_reported(tmp_path):
    result = tm.check(write(tmp_path, {"k.py": f"# <typecheck> columns=open('{tmp_path}/ran', 'w')\n{source()}"}))
    assert [(finding.code, finding.line) for finding in result.findings] == [("bad-comment", 1)]
    assert not (tmp_path / "ran").exists()


def test_explain_finds_what_check_finds_until_settings_make_a_whole_call():
    text = source(staging("length=512, columns=64, rows=64"), "stage(rows=32)")
    assert tm.explain(text).arguments["rows"] == 32
    assert tm.explain(text, settings={"columns": 96}).arguments["rows"] == 64
    assert tm.explain(source(after="stage(960, 96, 32)"), settings={"columns": 8}).arguments["rows"] == 32


def test_explain_says_its_guesses_and_does_not_fail_on_them():
    answer = tm.explain(source(staging("length, columns, rows=256")), target="sm_89")
    assert (answer.kernel.verdict, answer.guessed, answer.exit_status) == ("too big", ("length", "columns"), 0)
    assert str(answer).count("(guessed)") == 2


def test_all_that_cannot_be_found_is_asked_for_at_once():
    inner = staging("table, rows=8", "length, columns = table.size, model.width").replace("\n", "\n    ")
    text = f"{HEADER}def outer(model):{inner}\n    return stage"
    with pytest.raises(tm.InputError, match="needs a value for model, table"):
        tm.explain(text)
    assert [(each.name, each.origin) for each in tm.KernelFile(text=text).arguments()] == [
        ("model", "missing"),
        ("table", "missing"),
    ]


def test_a_texts_arguments_come_with_their_origins():
    text = source(after="def wrapper(n):\n    stage(n, 96)\n")
    length, columns, rows = tm.KernelFile(text=text).arguments()
    assert (length.origin, rows) == ("guess", tm.Argument("rows", 64, "default"))
    assert columns == tm.Argument("columns", 96, "call", text.count("\n"))
