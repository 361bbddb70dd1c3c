"""`cotejar schema`: print a built-in schema."""

from typing import Annotated

from cotejar.cli.parser import Argument
from cotejar.errors import InputError
from cotejar.messages import tr


def schema(name: Annotated[str, Argument(tr("The built-in schema: invoice."), "NAME")]) -> None:
    from cotejar.schema.loading import BUILT_IN

    if name not in BUILT_IN:
        raise InputError(tr("{flag} must be one of {choices}.", flag="NAME", choices=", ".join(BUILT_IN)))
    print(BUILT_IN[name].read_text("utf-8"), end="")
