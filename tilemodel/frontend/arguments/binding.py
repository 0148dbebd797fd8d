"""A value for each of a function's parameters, from the first origin that has one."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import Any

from tilemodel.core.errors import unknown_name
from tilemodel.frontend.arguments.supply import CallSite, Origin, Supply
from tilemodel.frontend.discovery import annotated_parameters
from tilemodel.frontend.failures import FAILURES
from tilemodel.frontend.python.classes import Class, Field, Instance
from tilemodel.frontend.python.functions import Function
from tilemodel.frontend.python.values import MISSING, Opaque, items
from tilemodel.frontend.settings import Settings, as_setting, coerce

_NO_CALL = CallSite("", 0, {}, set())


class Binding:
    """The arguments of one reading, through all the factories on the way to its kernel."""

    def __init__(self, settings: Settings, supply: Supply) -> None:
        self.settings = settings
        self.supply = supply
        self.call = supply.call or _NO_CALL
        self.origins: dict[str, Origin] = {}
        self.choices: dict[str, list[Any]] = {}  # for each guess, all that it might have been
        self.missing: list[str] = []
        self.takers: dict[str, list[Function | None]] = {}  # for each name, the functions that have it as a parameter
        self.configurations = 0  # how many the autotuner has, if one of them was used

    def bind(
        self, function: Function | None, defaults: Mapping[str, Any], siblings: Collection[str], configs: Any = None
    ) -> dict[str, Any]:
        """`defaults` has MISSING for a parameter that has none. One that gets no value is unknown, and `missing`."""
        values = {name: self._stated(name, default, function, siblings) for name, default in defaults.items()}
        for name in values:
            self.takers.setdefault(name, []).append(function if function and name in function.code.parameters else None)
        if configs is None and function and function.code.name == self.call.function.rpartition(".")[2]:
            configs = self.call.configs
        if configs is not None:
            self._tune(values, function, configs)
        for name, value in values.items():
            if value is MISSING or (name in self.call.unknown and self.origins[name] == "default"):
                values[name] = self._guess(name, value, function)
        parameters = self.settings.parameters
        for name in values if self.choices else ():
            if name in parameters:
                parameters[name] = parameters.pop(name)  # back into the order of the signature
        return values

    def _keep(self, name: str, value: Any, origin: Origin) -> Any:
        self.origins[name] = origin
        if value is not MISSING:
            self.settings.parameters[name] = value
        return value

    def _stated(self, name: str, default: Any, function: Function | None, siblings: Collection[str]) -> Any:
        """What the user sets, else what the caller passes, else the default."""
        settings = self.settings
        passed = self.call.values.get(name, default)
        value = settings.take(name, passed if default is MISSING or default is None else default, siblings)
        if name not in settings.spellings and name not in settings.implied_taken:
            fields = self._take_fields(name)
            if not fields:
                return self._keep(name, passed, "default" if passed is default else "call")
            value = fields
        origin: Origin = "set" if any(key.partition(".")[0] == name for key in settings.spellings) else "settings"
        if type(value) is dict and (cls := _record_class(name, passed, function)):
            value = self._record(name, cls, passed if isinstance(passed, Instance) else None, value)
        return self._keep(name, value, origin)

    def _take_fields(self, name: str) -> dict[str, Any]:
        """The values that are set as `name.field`, by field."""
        settings = self.settings
        keys = [key for key in settings.given if key.startswith(f"{name}.")]
        for key in keys:
            settings.unused.pop(key, None)
            settings.spellings[key] = key
        return {key.partition(".")[2]: settings.given[key] for key in keys}

    def _record(self, name: str, cls: Class, base: Instance | None, given: Mapping[str, Any]) -> Any:
        """A dataclass or named tuple, with the `given` fields changed."""
        if stray := next((field for field in given if field not in cls.fields), None):
            raise unknown_name(f"field of {name}", stray, cls.fields)
        fields = {field: base.attributes.get(field, MISSING) if base else cls.lookup(field) for field in cls.fields}
        fields |= {field: coerce(field, value, fields[field]) for field, value in given.items()}
        for field, value in fields.items():
            if value is MISSING:
                self.missing.append(f"{name}.{field}")
                fields[field] = Opaque(f"{name}.{field} has no value")
        return cls.from_fields({field: value for field, value in fields.items() if not isinstance(value, Field)})

    def _tune(self, values: dict[str, Any], function: Function | None, configs: Any) -> None:
        is_preferred = self.supply.configuration is not None
        unset = [
            name
            for name, value in values.items()
            if self.origins[name] != "set"
            and (value is None or (self.origins[name] == "default" and (is_preferred or value is MISSING)))
        ]
        if not unset:
            return
        try:
            if isinstance(configs, Function):
                wanted = [name for name in configs.code.parameters if name in values]
                if configs.code.rest and not configs.code.parameters:  # it is handed the call's own arguments
                    wanted = list(takewhile(lambda name: function and name not in function.defaults, values))
                for name in wanted:
                    if values[name] is MISSING and name not in configs.defaults and self.supply.guesses is not None:
                        values[name] = self._guess(name, MISSING, function)
                passed = {name: values[name] for name in wanted if values[name] is not MISSING}
                configs = configs(**passed) if configs.code.parameters else configs(*passed.values())
            listed = items(configs)
        except FAILURES:  # the arguments are then guessed, or asked for
            return
        chosen = listed[(self.supply.configuration or 0) % len(listed)] if listed else {}
        chosen = chosen.attributes if isinstance(chosen, Instance) else chosen if isinstance(chosen, dict) else {}
        for name in unset:
            if name in chosen:
                values[name] = self._keep(name, chosen[name], "autotuner")
                self.configurations = len(listed)

    def _guess(self, name: str, default: Any, function: Function | None) -> Any:
        if self.supply.guesses is not None and function:
            from tilemodel.frontend.arguments.guesses import guesses_for

            likely = [value for value in (self.call.hints.get(name, MISSING), default) if value is not MISSING]
            choices = [*likely, *guesses_for(name, _annotation(name, function), function)]
            if choices:
                self.choices[name] = choices
                return self._keep(name, self.supply.guesses.get(name, choices[0]), "guess")
        if default is MISSING:
            self.missing.append(name)
            return Opaque(f"{name} has no value")
        return default


def written_down(value: Any) -> Any:
    """An argument in the form that a setting takes, or MISSING. A dataclass is a dict of its fields."""
    if isinstance(value, Instance) and value.cls.has_fields:
        fields = {name: as_setting(value.attributes.get(name)) for name in value.cls.fields}
        return {name: plain for name, plain in fields.items() if plain is not MISSING}
    return as_setting(value)


def _annotation(name: str, function: Function) -> ast.expr | None:
    return annotated_parameters(function.code.node).get(name)


def _record_class(name: str, present: Any, function: Function | None) -> Class | None:
    from tilemodel.frontend.arguments.guesses import evaluated

    cls = (
        present.cls if isinstance(present, Instance) else function and evaluated(_annotation(name, function), function)
    )
    return cls if isinstance(cls, Class) and cls.has_fields else None
