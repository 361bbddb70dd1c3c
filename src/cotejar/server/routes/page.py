"""The page's files. They hold no data, so they need no token."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Response

from cotejar.server.errors import Refusal

router = APIRouter(include_in_schema=False)

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_FOLDER = Path(str(files("cotejar.server") / "page"))
_FILES = {file.relative_to(_FOLDER).as_posix(): file for file in _FOLDER.rglob("*.*")}


@router.get("/")
async def page() -> Response:
    return await asset("index.html")


@router.get("/docs")
async def docs() -> Response:
    return await asset("docs.html")


@router.get("/page/{name:path}")
async def asset(name: str) -> Response:
    if name not in _FILES:
        raise Refusal(404, "There is no such file.")
    return Response(_FILES[name].read_bytes(), media_type=_TYPES.get(name.rpartition(".")[2], "text/plain"))
