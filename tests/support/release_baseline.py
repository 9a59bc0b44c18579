"""What the last release promised. Run this module to advance that to the working tree."""

import json
from pathlib import Path

import typer

from app.cli.main import app
from app.settings.settings import Settings

ROOT = Path(__file__).parents[2]
SCHEMA = ROOT / "schema/schema.graphql"
RELEASED_SCHEMA = ROOT / "tests/released/schema.graphql"
RELEASED_NAMES = ROOT / "tests/released/names.json"


def current_names():
    commands = dict(_commands(typer.main.get_command(app), "fleetgraph"))
    variables = {
        field.validation_alias or f"FLEETGRAPH_{name.upper()}"
        for name, field in Settings.model_fields.items()
    }
    variables |= {each.envvar for found in commands.values() for each in found if each.envvar}
    return {
        "variables": sorted(variables),
        "commands": {name: _usage(commands[name]) for name in sorted(commands)},
    }


def broken_names(released, current):
    broken = [
        f"{name} is gone" for name in released["variables"] if name not in current["variables"]
    ]
    for command, before in released["commands"].items():
        if (now := current["commands"].get(command)) is None:
            broken.append(f"{command} is gone")
            continue
        broken += [f"{command} lost {each}" for each in before if each not in now]
        broken += [
            f"{command} now needs {each}"
            for each, need in now.items()
            if need == "required" and before.get(each) != need
        ]
    return broken


def _commands(command, name):
    yield name, command.params
    for word, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{name} {word}")


def _usage(parameters):
    """Callers know an argument by its place, and a flag by each of its spellings."""
    arguments = [each for each in parameters if each.param_type_name == "argument"]
    named = {f"argument {place}": each for place, each in enumerate(arguments, 1)}
    for each in parameters:
        if each not in arguments:
            value = "" if each.is_flag else " VALUE"
            named |= {flag + value: each for flag in each.opts + each.secondary_opts}
    return {name: "required" if each.required else "optional" for name, each in named.items()}


if __name__ == "__main__":
    RELEASED_SCHEMA.write_bytes(SCHEMA.read_bytes())
    RELEASED_NAMES.write_text(json.dumps(current_names(), indent=2) + "\n")
