"""What a release promised is still there. `python -m tests.test_public_api` adds what is new to public_api.json."""

import argparse
import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

import tilemodel
from tilemodel.cli.main import COMMANDS
from tilemodel.explorers import explorer_names, load_explorer
from tilemodel.explorers.kit import Choice, Number

PROMISED = Path(__file__).with_name("public_api.json")


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def members(public):
    """A function's parameters, or a class's fields, properties and methods, with the parameters of each method."""
    if not inspect.isclass(public):
        return parameters(public)
    found = [field.name for field in dataclasses.fields(public)] if dataclasses.is_dataclass(public) else []
    inherited = {*dir(tuple), *dir(ValueError)}
    for name in (name for name in dir(public) if name not in inherited):
        member = getattr(public, name)
        found += [name, *(f"{name}({each}=)" for each in (parameters(member) if inspect.isfunction(member) else ()))]
    return [name for name in found if not name.startswith("_")]


def flags(command):
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"tilemodel.cli.commands.{command}").add_arguments(parser)
    return re.findall(r"--[\w-]+", parser.format_usage())


def link_settings(name):
    """Each knob, and each value of it, that a stored link may name."""
    knobs = load_explorer(name).knobs
    values = [f"{knob.name}={text}" for knob in knobs if isinstance(knob, Choice) for text in knob.captions]
    return [knob.name for knob in knobs] + values


def surface():
    found = {name: members(getattr(tilemodel, name)) for name in tilemodel.__all__}
    found |= {f"tilemodel {command}": flags(command) for command in COMMANDS}
    found |= {f"link to {name}": link_settings(name) for name in explorer_names()}
    return {name: set(parts) for name, parts in found.items()}


def promised():
    return {name: set(parts.split(" | ")) - {""} for name, parts in json.loads(PROMISED.read_text()).items()}


def test_nothing_that_was_promised_is_gone():
    present = surface()
    for name in explorer_names():  # a knob that has become a typed number still takes the values that it listed
        typed = [knob for knob in load_explorer(name).knobs if isinstance(knob, Number)]
        pairs = [part.partition("=") for part in promised().get(f"link to {name}", ())]
        present[f"link to {name}"] |= {
            f"{key}={knob.parse(text)}" for knob in typed for key, _, text in pairs if text and key == knob.name
        }
    assert promised().keys() - present.keys() == set()
    assert {name: gone for name, parts in promised().items() if (gone := parts - present[name])} == {}


def test_every_public_name_is_promised():
    assert surface().keys() - promised().keys() == set()


def test_other_names_are_not_public():
    with pytest.raises(AttributeError, match="plan_gemm"):
        _ = tilemodel.plan_gemm


if __name__ == "__main__":
    manual = "".join(path.read_text() for path in PROMISED.parents[1].glob("book/reference/*.md"))
    described = set(re.findall(r"\w+", manual))
    old, new = promised(), surface()
    for name in tilemodel.__all__:  # a member that the reference leaves out is private
        new[name] = {part for part in new[name] if described.issuperset(re.findall(r"\w+", part))}
    merged = {name: " | ".join(sorted(old.get(name, set()) | new.get(name, set()))) for name in sorted(old | new)}
    PROMISED.write_text(json.dumps(merged, indent=1) + "\n")
