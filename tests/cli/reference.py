"""Writes docs/cli.md from the commands' own help: python -m tests.cli.reference"""

from pathlib import Path

from cotejar.cli.main import COMMANDS, Command

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
HEADING = """# Command reference

Each command's `--help`. [Runs](runs.md) explains the options that every command with a model shares, the `--json`
object and the exit status. `python -m tests.cli.reference` writes this page.
"""


def reference():
    names = ["", *COMMANDS]
    pages = (f"## {f'cotejar {name}'.strip()}\n\n```text\n{Command(name).help(width=110)}\n```\n" for name in names)
    return "\n".join([HEADING, *pages])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
