"""An extraction's tables as a file, new or added to one that the caller has."""

import asyncio
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import Query, Response

from cotejar import InputError, Outcome, Reason, Text
from cotejar.inputs.table import Warn
from cotejar.messages import for_people, tr, trc, worded
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Read, Saved, Sink
from cotejar.server.jobs import Extraction
from cotejar.server.replies import attachment, page_language
from cotejar.server.requests import DownloadQuery, Files, by_name, written
from cotejar.server.routing import A_FILE, Loaded, Serving, routes
from cotejar.util.files import scratch_folder

router = routes("Records", "/jobs/{id}/download")

_NOT_IN_A_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]+')
# Proxies limit the size of headers.
_MOST_WARNINGS, _LONGEST_WARNING = 5, 500


class AppendQuery(DownloadQuery):
    let_in: bool = False


@router.get("", **A_FILE)
def download(job: Loaded, query: Annotated[DownloadQuery, Query()]) -> Response:
    """Download the records or the rejects, as `cotejar extract` writes them. The name says if texts are pending."""
    is_records, language = query.table == "records", page_language()
    with scratch_folder() as folder:
        outcomes = (row.outcome for row in job.rows.each("saved" if is_records else "rejected"))
        saved = _save(job, query, folder / f"records.{query.format}", outcomes)
        content = Path(str(saved.output if is_records else saved.rejects)).read_bytes()
    title = job.given.task or (Path(job.column("name").partition(", ")[0]).stem if language else "")
    name = [_NOT_IN_A_NAME.sub(" ", title).strip(" .")[:100] or "records"]
    name += [trc("file name", "partial")] * bool(job.rows.counts()["pending"])
    name += [] if is_records else [trc("file name", "rejected")]
    return attachment(".".join(worded(part, language or "en") for part in [*name, query.format]), content)


@router.post("", **A_FILE)
async def append(service: Serving, job: Loaded, query: Annotated[AppendQuery, Query()], body: Files) -> Response:
    """Send an earlier table, and get it back with the records that it lacked. All else in it stays.

    Those that may be there already are left out, unless `letIn` is true. The headers `X-Cotejar-Added`,
    `-Already-There` and `-Duplicates` count them, and `X-Cotejar-Warnings` is a JSON list.
    """
    if len(body.files) != 1:
        raise InputError(tr("Send the one table to add to in `files`."))
    loop, warnings, query.keyed = asyncio.get_running_loop(), list[str](), True

    def read_attachments(texts: list[Text]) -> Iterator[Outcome[Any]]:
        """Of the messages that the file has without them."""
        for outcome in asyncio.run_coroutine_threadsafe(job.read(texts), loop).result():
            if not outcome.records and outcome.reason is not Reason.NO_RECORD:  # the rejects are not sent back
                cause = outcome.pending or outcome.detail
                warnings.append(tr("The attachments of {id} are not added: {cause}", id=outcome.id, cause=cause))
            yield outcome

    def add() -> Response:
        outcomes = filter(_may_add, (row.outcome for row in job.rows.each()))
        with written(by_name(body.files)) as [path]:
            saved = _save(job, query, path, outcomes, warnings.append, read_attachments)
            told = [for_people(one, page_language() or "en").replace(f"{path.parent}{os.sep}", "") for one in warnings]
            headers = {
                "X-Cotejar-Added": str(saved.added),
                "X-Cotejar-Already-There": str(saved.already_there),
                "X-Cotejar-Duplicates": str(saved.duplicates),
                "X-Cotejar-Warnings": json.dumps([one[:_LONGEST_WARNING] for one in told[-_MOST_WARNINGS:]]),
            }
            return attachment(path.name, path.read_bytes(), headers)

    with service.hosting(run_id=job.id):
        return await asyncio.to_thread(add)


def _save(
    job: Extraction,
    query: DownloadQuery,
    path: Path,
    outcomes: Iterable[Outcome[Any]],
    warn: Warn = lambda _: None,
    read: Read | None = None,
) -> Saved:
    kept, language = job.given.kept_columns, page_language() or "en"
    if language != "en":
        # Outputs keep `_corrected` for programs. Those who download from the page are people.
        column = worded(trc("column", "_corrected"), language)
        is_any = job.database.select("SELECT 1 FROM job_rows WHERE job = ? AND correction NOT NULL LIMIT 1", job.id)
        kept += [column] * bool(is_any)
        outcomes = (_marked_in(column, one) if one.corrected else one for one in outcomes)
    options = query.model_dump(include={"evidence", "with_text", "rows_from"})
    layout = TableLayout.of(job.task, kept, language=language, **options)
    where = Destination(path, query.keyed, spanish_csv=query.spanish_csv and path.suffix.lower() in (".csv", ".tsv"))
    repeats = Repeats(let_in=getattr(query, "let_in", False), are_distinct=True)
    sink = Sink(where, layout, [], warn, repeats, remembers=False)
    if query.keyed:
        sink.take(outcomes, read)
    else:  # the job has told its texts apart, and there is nothing else to compare them with
        for outcome in outcomes:
            sink.add(outcome)
    return sink.save()


def _marked_in(column: str, outcome: Outcome[Any]) -> Outcome[Any]:
    return replace(outcome, corrected=False, text=replace(outcome.text, kept={**outcome.text.kept, column: True}))


def _may_add(outcome: Outcome[Any]) -> bool:
    """A message with attachments may have been rejected only because they hold a second record."""
    return bool(outcome.records or (outcome.text.parts and outcome.reason not in (None, Reason.DUPLICATE)))
