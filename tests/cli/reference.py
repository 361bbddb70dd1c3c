"""Writes docs/cli.md from the commands' own help: python -m tests.cli.reference"""

from pathlib import Path

import typer

from cotejar.cli.main import build_app

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
HEADING = """# Command reference

Each command's `--help`. [Runs](runs.md) explains the options that every command with a model shares, the `--json`
object and the exit status. `python -m tests.cli.reference` writes this page.
"""


def reference():
    return "\n".join([HEADING, *sections(typer.main.get_command(build_app()), "cotejar")])


def sections(command, name, parent=None):
    settings = command.context_settings | {"terminal_width": 110}
    context = command.context_class(command, info_name=name, parent=parent, **settings)
    children = getattr(command, "commands", {})
    if parent is None or not children:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in children.items():
        yield from sections(child, child_name, context)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
