"""What TileLang refuses while a kernel is still being built."""

from tilemodel.core.errors import InputError


class Rejected(InputError):
    """TileLang's front end raises on this, before any lowering."""

    def __init__(self, message: str, fix: str = "Make the shapes and arguments on this line agree.") -> None:
        super().__init__(message)
        self.fix = fix
