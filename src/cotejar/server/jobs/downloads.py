"""An extraction job's tables as a file, new or added to one that the caller has."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cotejar.inputs.table import Warn
from cotejar.ledger.database import Database
from cotejar.messages import Language, for_people, tr, trc, worded
from cotejar.outcome import Outcome, Reason
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Read, Saved, open_sink
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.uploads import kept_columns, write_files
from cotejar.server.requests import DownloadQuery, ExtractRequest, Upload
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.files import scratch_folder

_NOT_IN_A_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]+')


@dataclass(frozen=True, slots=True)
class Download:
    database: Database
    job: str
    request: ExtractRequest
    task: Task
    query: DownloadQuery
    language: Language

    def new(self, title: str) -> tuple[str, bytes]:
        """Its name says if texts are pending."""
        query, rows = self.query, JobRows(self.database, self.job)
        is_records = query.table == "records"
        with scratch_folder() as folder:
            outcomes = (row.outcome for row in rows.each("saved" if is_records else "rejected"))
            saved = self._save(folder / f"records.{query.format}", query.keyed, outcomes)
            content = Path(str(saved.output if is_records else saved.rejects)).read_bytes()
        name = [_NOT_IN_A_NAME.sub(" ", title).strip(" .")[:100] or "records"]
        if rows.counts()["pending"]:
            name.append(worded(trc("file name", "partial"), self.language))
        if not is_records:
            name.append(worded(trc("file name", "rejected"), self.language))
        return ".".join([*name, query.format]), content

    def added_to(self, earlier: Upload, warn: Warn, *, let_in: bool, read: Read | None = None) -> tuple[Saved, bytes]:
        """`read` is given the attachments of the messages that the file has without them."""

        def tell(message: str) -> None:
            warn(for_people(message, self.language).replace(f"{path.parent}{os.sep}", ""))

        def read_or_tell(texts: list[Text]) -> Iterator[Outcome[Any]]:
            for outcome in read(texts) if read else ():
                if not outcome.records and outcome.reason is not Reason.NO_RECORD:  # the rejects are not sent back
                    cause = outcome.pending or outcome.detail
                    tell(tr("The attachments of {id} are not added: {cause}", id=outcome.id, cause=cause))
                yield outcome

        outcomes = (row.outcome for row in JobRows(self.database, self.job).each(None))
        with scratch_folder() as folder:
            [path] = write_files([(earlier.base_name, earlier.data)], folder)
            saved = self._save(path, True, filter(_may_add, outcomes), tell, let_in, read and read_or_tell)
            return saved, path.read_bytes()

    def _save(
        self,
        path: Path,
        append: bool,
        outcomes: Iterable[Outcome[Any]],
        warn: Warn = lambda _: None,
        let_in: bool = False,
        read: Read | None = None,
    ) -> Saved:
        options = self.query.model_dump(include={"evidence", "with_text", "rows_from"})
        kept = kept_columns(self.request)
        if self.language != "en":
            # Outputs keep `_corrected` for programs. Those who download from the page are people.
            column = worded(trc("column", "_corrected"), self.language)
            query = "SELECT 1 FROM job_rows WHERE job = ? AND correction NOT NULL LIMIT 1"
            kept += [column] * bool(self.database.select(query, self.job))
            outcomes = (_marked_in(column, one) if one.corrected else one for one in outcomes)
        layout = TableLayout.of(self.task, kept, language=self.language, **options)
        spanish_csv = self.query.spanish_csv and path.suffix.lower() in (".csv", ".tsv")
        where, repeats = Destination(path, append, spanish_csv=spanish_csv), Repeats(let_in=let_in, are_distinct=True)
        with open_sink(where, layout, [], warn, repeats, remembers=False) as sink:
            sink.take(outcomes, read)
            return sink.save()


def _marked_in(column: str, outcome: Outcome[Any]) -> Outcome[Any]:
    return replace(outcome, corrected=False, text=replace(outcome.text, kept={**outcome.text.kept, column: True}))


def _may_add(outcome: Outcome[Any]) -> bool:
    """A message with attachments may have been rejected only because they hold a second record."""
    return bool(outcome.records or (outcome.text.parts and outcome.reason not in (None, Reason.DUPLICATE)))
