"""The `pagebandit` command: finds the commands, and turns refusals into one line each."""

import sys
from typing import Any

import typer

from pagebandit.cli import commands
from pagebandit.cli.app import app
from pagebandit.discovery import import_all
from pagebandit.model.refusal import Refusal

# The help lists these first, and the other commands by name.
FIRST = ("demo", "init", "up", "apply", "list", "report")


def command_tree() -> Any:
    import_all(commands)
    tree: Any = typer.main.get_command(app)
    tree.commands = {name: tree.commands[name] for name in [*FIRST, *sorted(tree.commands)]}
    for command in tree.commands.values():
        # The list of commands would otherwise cut each description off.
        command.short_help = command.help
        _name_variables(command)
    return tree


def _name_variables(command: Any) -> None:
    for parameter in command.params:
        if parameter.param_type_name == "option":
            name = parameter.opts[0].lstrip("-").upper().replace("-", "_")
            parameter.envvar = f"PAGEBANDIT_{name}"
    for child in getattr(command, "commands", {}).values():
        _name_variables(child)


def main() -> None:
    # Variants and quotation marks need not fit the locale's encoding.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        sys.exit(command_tree()(prog_name="pagebandit", standalone_mode=False))
    except typer.Abort:
        sys.exit("Nothing was changed.")
    except typer.TyperException as error:  # A command or an option is misspelt.
        message = error.format_message()
        print(message if message.startswith("Usage:") else f"error: {message}", file=sys.stderr)
        sys.exit(2)
    except Refusal as refusal:
        unknown = (refusal.field, refusal.status) == ("experiment", 404)
        hint = "; `pagebandit list` shows them all" * unknown
        sys.exit(f"error: {' '.join(str(refusal).splitlines())}{hint}")
    except OSError as error:
        sys.exit(f"error: {error.filename or 'system'}: {error.strerror or error}")
