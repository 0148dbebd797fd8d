"""The Python call and the command line that an explorer shows for its current state."""

import shlex

from tilemodel.core import options

LINE_CHARACTERS = 72


def _literal(value: object) -> str:
    text = repr(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


def python_call(function: str, /, *arguments: object, **keywords: object) -> str:
    """`tm.FUNCTION(...)` with its import. The arguments must be literals."""
    parts = [*map(_literal, arguments), *(f"{name}={_literal(value)}" for name, value in keywords.items())]
    call = f"tm.{function}({', '.join(parts)})"
    if len(call) > LINE_CHARACTERS:
        lines = [""]
        for part in parts:
            if lines[-1] and len(lines[-1]) + len(part) > LINE_CHARACTERS:
                lines.append("")
            lines[-1] += f" {part},"
        call = "\n".join([f"tm.{function}(", *(f"   {line}" for line in lines), ")"])
    return f"import tilemodel as tm\n{call}"


def _flag_words(flag: str, value: object) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, list):
        return [word for item in value for word in _flag_words(flag, item)]
    return [flag, *map(str, value if isinstance(value, tuple) else [value])]


def command_line(command: str, /, *arguments: object, **flags: object) -> str:
    """`tilemodel COMMAND ...`, quoted for a shell.

    `smem_cap=1` gives `--smem-cap 1`. True gives the bare flag, and False or None leaves it out. A tuple gives the flag
    several words, and a list repeats the flag.
    """
    words = ["tilemodel", command, *map(str, arguments)]
    for name, value in flags.items():
        words += _flag_words(options.flag(name), value)
    return shlex.join(words)
