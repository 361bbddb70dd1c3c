"""`cotejar serve` and `cotejar mcp`."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import typer

from cotejar.cli.options import option, with_run_options
from cotejar.cli.terminal import note
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.options import RunOptions, Settings
from cotejar.util.extras import check_extra

# JOINED: `cotejar serve`.

Token = Annotated[
    str | None,
    typer.Option(
        "--token",
        metavar="TOKEN",
        envvar="COTEJAR_TOKEN",
        help="What callers must send. Prefer the variable. Default: one that is made and kept for you.",
    ),
]
AllowModel = Annotated[
    list[str] | None,
    option(
        "--allow-model", "MODEL", "A model or provider that callers may pick. Repeatable. Default: --model's provider."
    ),
]


@with_run_options
def serve(
    host: Annotated[
        str, option("--host", "ADDRESS", "Any but a loopback address lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, option("--port", "PORT", "0 takes a free one.")] = 8000,
    token: Token = None,
    no_token: Annotated[bool, option("--no-token", None, "Let every user of this machine in. Loopback only.")] = False,
    allow_host: Annotated[
        list[str] | None, option("--allow-host", "NAME", "A name for this service. Repeatable.")
    ] = None,
    allow_model: AllowModel = None,
    enable_code: Annotated[bool, option("--enable-code", None, "Let callers use the code agent.")] = False,
    sandbox: Annotated[Literal["auto", "bubblewrap", "docker"], option("--sandbox", None, "As for code.")] = "auto",
    sandbox_timeout: Annotated[float, option("--sandbox-timeout", "SECONDS", "The most for one execution.")] = 30,
    sandbox_memory: Annotated[int, option("--sandbox-memory", "MB", "The most for one execution.")] = 1024,
    max_upload_mb: Annotated[int, option("--max-upload-mb", "MB", "The largest request with files.")] = 64,
    max_queue: Annotated[int, option("--max-queue", "N", "Jobs that may wait.")] = 100,
    jobs: Annotated[int, option("--jobs", "N", "Jobs that run at once.")] = 4,
    total_calls: Annotated[int | None, option("--total-calls", "N", "Budget: calls of all jobs and requests.")] = None,
    total_tokens: Annotated[int | None, option("--total-tokens", "N", "Budget: their tokens.")] = None,
    total_cost: Annotated[float | None, option("--total-cost", "DOLLARS", "Budget: their cost, in US dollars.")] = None,
    total_per: Annotated[
        Literal["day", "month", "ever"], option("--total-per", None, "When those three start again from nothing.")
    ] = "ever",
    *,
    options: RunOptions,
) -> None:
    """Serve the web page, and every job over HTTP. The --max budgets are for each job or request."""
    check_extra("serve", "The service", "fastapi", "uvicorn", "python_multipart")
    from cotejar.models.wrappers.budget import Totals
    from cotejar.sandbox.base import SandboxLimits
    from cotejar.server import app
    from cotejar.server.settings import ServiceSettings
    from cotejar.util.loops import run_sync
    from cotejar.util.token import keep_token

    if no_token and token is not None:
        raise InputError(tr("--no-token can't go with --token or COTEJAR_TOKEN."))
    settings = ServiceSettings(
        options,
        host=host,
        token=keep_token() if token is None and not no_token else token,
        allowed_hosts=allow_host or (),
        allowed_models=allow_model or (),
        code=enable_code,
        sandbox=sandbox,
        limits=SandboxLimits(seconds=sandbox_timeout, memory_mb=sandbox_memory),
        max_upload_mb=max_upload_mb,
        max_queue=max_queue,
        jobs_at_once=jobs,
        totals=Totals(total_calls, total_tokens, total_cost, total_per),
    )

    def greet(url: str) -> None:
        lines = [f"Cotejar is at {url} and its API at {url}/docs. Ctrl-C stops it."]
        # The operator's secret for other machines stays out of a server's log.
        if settings.token and not (token and settings.is_reachable):
            lines.append(f"This link signs the page in, so keep it private: {url}/#token={quote(settings.token, '')}")
        note("\n".join(lines))

    run_sync(app.serve(settings, port, greet))


# JOINED: `cotejar mcp`.


@with_run_options
def mcp(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The one folder that the tools may read and write.")],
    *,
    options: RunOptions,
) -> None:
    """Offer the four jobs as MCP tools on standard input and output. Budgets are for each call of a tool."""
    check_extra("mcp", "The MCP server", "mcp")
    from cotejar.models.registry import open_model
    from cotejar.server.mcp import Folder, serve_tools
    from cotejar.util.loops import run_sync

    open_model(Settings.of(options).model)
    run_sync(serve_tools(Folder(folder), options))
