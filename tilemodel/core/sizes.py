"""Sizes, shapes and byte counts: reading them as people type them, and the integer sums on them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tilemodel.core.errors import InputError, quoted

KIB = 1024
MIB = 1024 * KIB
MAX_SIZE = 2**31
MAX_AXES = 8

_WHOLE_NUMBER = r"(?a)([+-]?(?:\d{1,3}(?:[,_ \xa0\u202f]\d{3}){1,9}|\d{1,30}))(?:[.,]0{1,2})?"
_SCIENTIFIC = r"(?a)\d\.(\d{1,30})[eE]\+?(\d{1,2})"
_BYTE_COUNT = r"(?ai)([\d,_]{1,30}(?:\.\d{1,12})?)\s*(?:([km])(?:i?b)?|b|bytes?)?"
_UNIT_BYTES = {"": 1, "k": KIB, "m": MIB}


def _whole_number(value: object) -> int | None:
    if isinstance(value, str):
        if match := re.fullmatch(_WHOLE_NUMBER, value.strip()):
            return int("".join(match[1].replace(",", "").split()))
        # numpy saves 4096 as 4.096000e+03. A spreadsheet's 2.87E+04 has lost digits, so it is no whole number.
        match = re.fullmatch(_SCIENTIFIC, value.strip())
        return _whole_number(float(match[0])) if match and len(match[1]) >= int(match[2]) else None
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    return value.__index__() if hasattr(value, "__index__") and not isinstance(value, bool) else None


def parse_size(value: object, name: str, minimum: int = 1) -> int:
    """A whole number from `minimum` to 2^31, given as 4096, 4096.0, "4096" or "4,096"."""
    size = value if type(value) is int else _whole_number(value)
    if size is None or not minimum <= size <= MAX_SIZE:
        raise InputError(f"{name} must be a whole number from {minimum} to {MAX_SIZE} (2^31), not {quoted(value)}")
    return size


def parse_shape(value: object, name: str = "shape") -> tuple[int, ...]:
    """A shape given as (128, 64), "128x64", "128×64", "128,64" or "(128, 64)"."""
    sides: list[object]
    if isinstance(value, str):
        sides = [*re.split(r"\s*[xX×*,]\s*|\s+", value.strip().strip("()[] ").removesuffix(","))]
    else:
        sides = list(value) if isinstance(value, Iterable) else [value]
    if not 1 <= len(sides) <= MAX_AXES:
        raise InputError(f"{name} must have 1 to {MAX_AXES} sides, such as 128x64, not {quoted(value)}")
    return tuple(parse_size(side, f"each side of {name} {quoted(value)}") for side in sides)


def parse_bytes(value: object, name: str = "byte count", minimum: int = 1) -> int:
    """A byte count given as 232448, "232,448", "227KiB" or "227 KB". KB means KiB, as vendors use it."""
    if not isinstance(value, str):
        return parse_size(value, name, minimum)
    if match := re.fullmatch(_BYTE_COUNT, value.strip()):
        digits, _, decimals = match[1].partition(".")
        if (whole := _whole_number(digits)) is not None:
            scaled = int(f"{whole}{decimals}") * _UNIT_BYTES[(match[2] or "").lower()]
            count, remainder = divmod(scaled, 10 ** len(decimals))
            if not remainder and minimum <= count <= MAX_SIZE:
                return int(count)
    raise InputError(
        f"{name} must be a whole number of bytes from {minimum} to 2^31, such as 232448 or 227KiB, not {quoted(value)}"
    )


def format_bytes(count: int) -> str:
    """A byte count in the largest unit that gives it exactly: "1 MiB", "96 KiB", "4.5 KiB" or "1,000 B"."""
    if count and count % MIB == 0:
        return f"{count // MIB:,} MiB"
    if abs(count) >= KIB and count % (KIB // 4) == 0:
        return f"{count / KIB:,.2f}".rstrip("0").rstrip(".") + " KiB"
    return f"{count:,} B"


def format_shape(shape: Iterable[object]) -> str:
    return "x".join(map(str, shape))


def counted(count: int, unit: str) -> str:
    """Such as "1 wave" or "1,024 waves"."""
    return f"{count:,} {unit}{'s' * (count != 1)}"


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def packed_strides(shape: Sequence[Any]) -> tuple[Any, ...]:
    """The elements between neighbours along each axis, when rows have no gaps. A side may be symbolic."""
    strides: tuple[Any, ...] = (1,) if shape else ()
    for size in shape[:0:-1]:
        strides = (strides[0] * size, *strides)
    return strides


def prime_factors(number: int) -> list[int]:
    """The prime factors of `number` with repeats, smallest first."""
    factors, prime = [], 2
    while prime * prime <= number:
        while number % prime == 0:
            factors.append(prime)
            number //= prime
        prime += 1 if prime == 2 else 2
    return [*factors, number] if number > 1 else factors


def divisors(number: int) -> list[int]:
    """Every divisor of `number`, smallest first."""
    found = {1}
    for prime in prime_factors(number):
        found |= {divisor * prime for divisor in found}
    return sorted(found)
