"""`cotejar serve`."""

from typing import Annotated, Literal
from urllib.parse import quote

import typer

from cotejar.cli.options import option
from cotejar.cli.output import note
from cotejar.cli.run_options import with_run_options
from cotejar.core.errors import InputError
from cotejar.core.extras import check_extra
from cotejar.engine.options import RunOptions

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
    from cotejar.core.access import keep_token
    from cotejar.engine.sync import run_sync
    from cotejar.engine.total_budget import Totals
    from cotejar.sandbox.contract import SandboxLimits
    from cotejar.service import app
    from cotejar.service.settings import ServiceSettings

    if no_token and token is not None:
        raise InputError("--no-token can't go with --token or COTEJAR_TOKEN.")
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
