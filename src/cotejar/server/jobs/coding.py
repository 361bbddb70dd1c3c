"""A code job."""

from dataclasses import replace
from pathlib import Path

from cotejar.agent.api import acode
from cotejar.agent.execution import checked_paths
from cotejar.agent.task import check_counts, checked_instructions, initial_program, load_checks
from cotejar.messages import tr
from cotejar.options import RunOptions
from cotejar.sandbox.base import SandboxLimits
from cotejar.server.errors import Refusal
from cotejar.server.jobs.store import JobStore
from cotejar.server.jobs.uploads import by_name, write_files
from cotejar.server.requests import CodeRequest
from cotejar.server.settings import ServiceSettings
from cotejar.util.files import scratch_folder


def require_enabled(settings: ServiceSettings) -> None:
    if not settings.code:
        raise Refusal(403, tr("The code agent is off. The operator turns it on with --enable-code."))


def limits_of(request: CodeRequest, settings: ServiceSettings) -> SandboxLimits:
    require_enabled(settings)
    most, asked = settings.limits, {"seconds": request.sandbox_timeout, "memory_mb": request.sandbox_memory}
    limits = replace(most, **{name: value for name, value in asked.items() if value is not None})  # type: ignore[arg-type]
    if limits.seconds > most.seconds or limits.memory_mb > most.memory_mb:
        message = tr("This service gives a program {seconds:g} s and {megabytes} MB at most.")
        raise Refusal(403, message.format(seconds=most.seconds, megabytes=most.memory_mb))
    return limits


def receive(store: JobStore, id: str, request: CodeRequest) -> None:
    name = checked_instructions(request.instructions)[:80]
    check_counts(request.max_iterations, request.agree)
    initial_program(_initial_code(request), request.language)
    files = {
        f"{kind}/{name}": data for kind in ("files", "checks") for name, data in by_name(getattr(request, kind)).items()
    }
    with scratch_folder() as folder:
        paths = write_files(files.items(), folder)
        checked_paths(_among(paths, "files"))
        load_checks(_among(paths, "checks"), request.expect_files, request.output_schema)
    store.receive(id, "code", name, request.model_dump(by_alias=True, exclude={"files", "checks"}))
    for path, data in files.items():
        store.add_file(id, path, data)


async def work(
    store: JobStore, id: str, request: CodeRequest, options: RunOptions, settings: ServiceSettings
) -> str | None:
    with scratch_folder() as folder:
        paths, output = write_files(store.files(id), folder), folder / "output"
        result = await acode(
            request.instructions,
            files=_among(paths, "files"),
            checks=_among(paths, "checks"),
            initial_code=_initial_code(request),
            sandbox=settings.sandbox,
            limits=limits_of(request, settings),
            output_dir=output,
            **request.model_dump(
                include={"language", "max_iterations", "output_schema", "expect_files", "review", "agree", "mask"}
            ),
            **options,
        )
    names = [path.relative_to(output).as_posix() for path in result.files]
    store.set_result(id, result.to_json() | {"files": names, "response": result.response.replace(f"{output}/", "")})
    return None if result.status == "success" else result.response


def _initial_code(request: CodeRequest) -> str | None:
    # With a line break it is code, and never the name of a file.
    return request.initial_code and request.initial_code + "\n"


def _among(paths: list[Path], kind: str) -> list[Path]:
    return [path for path in paths if path.parent.name == kind]
