"""`cotejar serve` and `cotejar mcp`."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from cotejar.cli.parser import Argument
from cotejar.cli.terminal import note
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.options import RunOptions, ServiceOptions, Settings, ledger_path
from cotejar.util.extras import check_extra


def serve(service: ServiceOptions, options: RunOptions) -> None:
    check_extra("serve", tr("The service"), "fastapi", "uvicorn", "python_multipart")
    from cotejar.server import app
    from cotejar.server.settings import ServiceSettings
    from cotejar.util.loops import run_sync
    from cotejar.util.token import keep_token

    ledger_path(options.get("ledger"))  # its jobs are kept there
    token = service.get("token", os.environ.get("COTEJAR_TOKEN") or None)
    if not service["no_token"]:
        service["token"] = keep_token() if token is None else token
    elif token is not None:
        raise InputError(tr("--no-token can't go with --token or COTEJAR_TOKEN."))
    settings = ServiceSettings(options, service)

    def greet(url: str) -> None:
        greeting = tr("Cotejar is at {url} and its API at {url}/docs. Ctrl-C stops it.", url=url)
        # The operator's secret for other machines stays out of a server's log.
        if settings.token and not (token and settings.is_reachable):
            link = f"{url}/#token={quote(settings.token, '')}"
            greeting += "\n" + tr("This link signs the page in, so keep it private: {link}", link=link)
        note(greeting)

    run_sync(app.serve(settings, greet))


def mcp(
    folder: Annotated[Path, Argument(tr("The one folder that the tools may read and write."), "FOLDER")],
    options: RunOptions,
) -> None:
    check_extra("mcp", tr("The MCP server"), "mcp")
    from cotejar.models.registry import open_model
    from cotejar.server.mcp import Folder, serve_tools
    from cotejar.util.loops import run_sync

    open_model(Settings.of(options).model)
    run_sync(serve_tools(Folder(folder), options))
