"""`prune`: which of an autotuner's configurations cannot work, and why, before any is compiled."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tilemodel.api.destinations import destinations
from tilemodel.api.explanation import KernelSource, checked_settings, imports_note, open_kernel_file, source_file
from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, check_output, write_atomically
from tilemodel.core.options import option, settings_option
from tilemodel.core.sizes import parse_size
from tilemodel.formats.config_output import writer_for
from tilemodel.formats.configs import ConfigList, arguments_in, from_dicts, from_file, from_grid
from tilemodel.frontend import SourceFile
from tilemodel.frontend.settings import check_size, is_size, meaning
from tilemodel.hardware import Device, Gpu, Target
from tilemodel.hardware.versions import DEFAULT_VERSION
from tilemodel.tuning.judging import Judge
from tilemodel.tuning.ranking import Ranking
from tilemodel.tuning.verdicts import DROP, KEEP, PrunedConfig, Pruning

Configs = Iterable[Mapping[str, Any]]


def _made_by(configs: Callable[..., Configs], settings: Mapping[str, Any]) -> Configs:
    """As the autotuner does, call `configs` with the kernel's arguments: those of the settings that it takes."""
    parameters = inspect.signature(configs).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if missing := [each.name for each in named if each.default is each.empty and each.name not in settings]:
        raise InputError(f"the function that makes the configurations needs {settings_option(missing)}")
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return configs(
        **(settings if takes_any else {each.name: settings[each.name] for each in named if each.name in settings})
    )


def _argument_test(file: SourceFile, function: str) -> Callable[[str], bool]:
    meanings = {meaning(name) for name in file.argument_names(function)}
    return lambda name: len(name) < 100 and (is_size(name) or meaning(name) in meanings)


def _listed(configs: Any, grid: Any, is_argument: Callable[[str], bool]) -> ConfigList:
    if (configs is None) == (grid is None):
        raise InputError(f"give either {option('configs', 'FILE')} or {option('grid')}, and not both")
    if isinstance(configs, str | os.PathLike):
        listed = from_file(configs, is_argument)
    else:
        listed = from_grid(grid) if configs is None else from_dicts(configs)
    if not listed.configs:
        raise InputError(f"{configs if isinstance(configs, str | os.PathLike) else 'the list'} has no configurations")
    for index, config in enumerate(listed.configs):  # so that a broken last row does not waste a long run
        try:
            for key, value in arguments_in(config, is_argument).items():
                check_size(key, value)
        except InputError as error:
            raise InputError(f"{listed.place(index)}: {error}") from None
    return listed


def prune(
    source: KernelSource,
    configs: Configs | Callable[..., Configs] | PathLike | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    function: str | None = None,
    settings: Mapping[str, Any] | None = None,
    target: str | Target | None = None,
    device: str | Device | None = None,
    keep_spills: bool = False,
    top: int | None = None,
    output: PathLike | None = None,
    tilelang_version: str = DEFAULT_VERSION.name,
    progress: Callable[[int, int], object] | None = None,
) -> Pruning:
    """Give each configuration keep, drop or unknown. `configs` is a list, a function or a file; `grid` can replace it.

    It drops what is refused, miscompiled, too big or spills heavily, and never what it does not understand.
    `settings` hold for every configuration. `progress` is called with how many are done, and how many there are.
    """
    opened, function = open_kernel_file(source, function)
    file = source_file(opened)
    name = file.choose(function)
    if configs is None and grid is None and callable(source):
        configs = inspect.unwrap(own) if callable(own := getattr(source, "configs", None)) else own
    if callable(configs):
        configs = _made_by(configs, checked_settings(settings))
    is_argument = _argument_test(file, name)
    listed = _listed(configs, grid, is_argument)
    notes = list(listed.notes)
    if target is None and device is None:
        if listed.device is None:
            raise InputError(f"name a device or a target, as in {option('device', 'H100')}")
        device = listed.device
        notes.append(f"The device, {device}, is from the file's name.")
    if isinstance(device, list | tuple):
        raise InputError("prune takes one device")
    (where,) = destinations(target, device, tilelang_version)
    gpu = where.device if isinstance(where.device, Gpu) else None
    best = None if top is None else parse_size(top, "top")
    if best and not gpu:
        raise InputError(f"ranking needs an NVIDIA GPU's figures; give one, as in {option('device', 'H100')}")
    inputs = [file.path, configs, device, target]
    if output is not None:
        check_output(output, inputs)  # now, not after a long run
    write = writer_for(output) if output is not None and listed.without is None else None

    judge = Judge(file, name, checked_settings(settings), where, keep_spills)
    judged: list[PrunedConfig] = []
    ranking = Ranking(gpu, best) if best and gpu else None
    for index, config in enumerate(listed.configs):
        try:
            one, launches = judge(arguments_in(config, is_argument), listed.implied | listed.implied_for(index))
        except InputError as error:
            raise InputError(f"{listed.place(index)}: {error}") from None
        judged.append(one)
        if ranking and launches and one.verdict == KEEP:
            ranking.add(index, one, launches)
        if progress:
            progress(index + 1, len(listed.configs))

    ranked, ranking_notes = (ranking.fastest(), ranking.notes()) if ranking else ((), [])
    imports = tuple(judge.imports)
    notes += judge.notes() + ranking_notes + imports_note(imports)
    inputs += file.files
    pruning = Pruning(
        name, where.assumed.target, where.device, tuple(judged), ranked, tuple(notes), listed.configs, imports
    )
    if output is not None and listed.without:
        dropped = [index for index, one in enumerate(judged) if one.verdict == DROP]
        write_atomically(output, listed.without(dropped), inputs=inputs)
    elif output is not None and write:
        columns = list(dict.fromkeys(key for config in listed.configs for key in config))
        write_atomically(output, write(pruning.survivors, columns), inputs=inputs)
    return pruning
