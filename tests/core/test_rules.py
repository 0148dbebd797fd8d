from tilemodel.core.reasons import Check
from tilemodel.core.rules import Origin, Rule, checks_until_unmet, first_unmet

WGMMA = Origin("AllowWgmma", "src/cuda/op/gemm.cc")
TALL = Rule("M is at least 64", lambda m: m >= 64, WGMMA.at(95))
WHOLE = Rule("M is a multiple of 16", lambda m: m % 16 == 0, WGMMA.at(169))


def test_the_first_rule_that_fails_decides():
    assert [first_unmet((TALL, WHOLE), m) for m in (8, 72, 128)] == [TALL, WHOLE, None]


def test_checks_stop_at_that_rule_and_say_where_the_compiler_has_it():
    assert list(checks_until_unmet((TALL, WHOLE), 8)) == [
        Check("M is at least 64", False, "src/cuda/op/gemm.cc:95", "AllowWgmma")
    ]
    assert [check.holds for check in checks_until_unmet((TALL, WHOLE), 72)] == [True, False]
