"""The keywords of `lower_copy` and `lower_gemm`: TileLang's own spellings going in, a read-only record coming out."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar

from tilemodel.core.errors import InputError, quoted

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Keywords(dict[str, Any]):
    """A dict that cannot be changed, and that pickles."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a result cannot be changed; make a new dict, as in {**arguments, 'threads': 256}")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return Keywords, (dict(self),)


def also_spelled(
    spellings: Mapping[str, str],
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Let a function take the names that a printed fix uses, loose or in `pass_configs`. They win over its own."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def respelled(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            configs = keywords.pop("pass_configs", None) or {}
            if not isinstance(configs, Mapping):
                raise InputError(f"pass_configs is {quoted(configs)}; give a dict, as TileLang takes")
            for theirs, ours in spellings.items():
                if theirs in keywords or theirs in configs:
                    keywords[ours] = keywords.pop(theirs, configs.get(theirs))
            return function(*args, **keywords)

        return respelled

    return decorate
