"""What the first release offers to scripts stays: exported names and their parameters, commands and flags.

surface.json is `surface()` as that release gave it. Later releases may only add to it.
"""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest
import typer.main

import forksync
from forksync.cli import app


def parameters(function) -> list[str]:
    """`name`, `name=default`, or `*name=default` for a keyword-only one."""
    return [
        ("*" if parameter.kind is parameter.KEYWORD_ONLY else "")
        + parameter.name
        + ("" if parameter.default is parameter.empty else f"={default(parameter.default)}")
        for parameter in inspect.signature(function).parameters.values()
    ]


def default(value) -> str:
    return "function" if callable(value) else repr(value)


def attributes(kind: type) -> list[str]:
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return sorted({name for name in (*fields, *vars(kind)) if not name.startswith("_")})


def flags(command, path: str = "forksync") -> dict[str, list[str]]:
    """Each command's arguments in order, then its flags: with `=` if one takes a value, and `...` if it repeats."""
    words = ["ARGUMENT"] * sum(option.param_type_name == "argument" for option in command.params)
    for option in command.params:
        if option.param_type_name == "option":
            value = "" if option.is_flag else "=..." if option.multiple else "="
            words += [flag + value for flag in (*option.opts, *option.secondary_opts)]
    table = {path: words}
    for name, subcommand in getattr(command, "commands", {}).items():
        table |= flags(subcommand, f"{path} {name}")
    return table


def surface() -> dict[str, dict[str, list[str]]]:
    exported = {name: getattr(forksync, name) for name in sorted(forksync.__all__)}
    return {
        "functions": {name: parameters(value) for name, value in exported.items() if inspect.isfunction(value)},
        "classes": {name: attributes(value) for name, value in exported.items() if inspect.isclass(value)},
        "commands": flags(typer.main.get_command(app)),
        "rules": {"ids": [rule.id for rule in forksync.list_rules()]},
    }


@pytest.fixture(scope="module")
def released():
    return json.loads(Path(__file__).with_name("surface.json").read_text())


@pytest.mark.parametrize("part", ["functions", "classes", "commands", "rules"])
def test_nothing_released_is_gone(released, part):
    today = surface()[part]
    missing = {name: set(words) - set(today.get(name, ())) for name, words in released[part].items()}
    assert released[part].keys() <= today.keys()
    assert {name: words for name, words in missing.items() if words} == {}


def test_released_calls_still_bind_to_the_same_parameters(released):
    today = surface()["functions"]
    for name, old in released["functions"].items():
        positional = [word for word in old if not word.startswith("*")]
        assert today[name][: len(positional)] == positional, name
        assert all("=" in word for word in today[name] if word not in old), f"{name} has a new required parameter"
