"""`cotejar mcp`."""

from pathlib import Path
from typing import Annotated

import typer

from cotejar.cli.run_options import with_run_options
from cotejar.core.extras import check_extra
from cotejar.engine.options import RunOptions, Settings


@with_run_options
def mcp(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The one folder that the tools may read and write.")],
    *,
    options: RunOptions,
) -> None:
    """Offer the four jobs as MCP tools on standard input and output. Budgets are for each call of a tool."""
    check_extra("mcp", "The MCP server", "mcp")
    from cotejar.engine.sync import run_sync
    from cotejar.models.registry import open_model
    from cotejar.service.folder import Folder
    from cotejar.service.mcp_server import serve_tools

    open_model(Settings.of(options).model)
    run_sync(serve_tools(Folder(folder), options))
