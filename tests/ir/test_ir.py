from tilemodel.ir import statements as ir


def test_every_statement_that_has_a_body_is_listed_as_compound():
    """The walks ask COMPOUND, for speed, and would skip the body of a type that is missing from it."""
    with_bodies = {kind.__name__ for kind in ir.Statement.__subclasses__() if "bodies" in vars(kind)}
    assert with_bodies == {kind.__name__ for kind in ir.COMPOUND}
