"""Replies that hold a program."""

from textwrap import dedent


def python(code):
    return f"```python\n{dedent(code).strip()}\n```"


def javascript(code):
    return f"Here it is:\n\n```javascript\n{dedent(code).strip()}\n```\nRun it with node."
