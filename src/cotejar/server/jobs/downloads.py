"""An extraction job's tables as a file, new or added to one that the caller has."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cotejar.inputs.table import Warn
from cotejar.ledger.database import Database
from cotejar.messages import Language, for_people
from cotejar.outputs.layout import Layout
from cotejar.outputs.sink import Destination, Repeats, Saved, open_sink
from cotejar.server.jobs.rows import JobRows
from cotejar.server.jobs.uploads import kept_columns, write_files
from cotejar.server.requests import DownloadQuery, ExtractRequest, Upload
from cotejar.task import Task
from cotejar.util.files import scratch_folder

_NOT_IN_A_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]+')
_ENDINGS: dict[Language, dict[Literal["partial", "rejects"], str]] = {
    "en": {"partial": ".partial", "rejects": ".rejected"},
    "es": {"partial": ".parcial", "rejects": ".rechazos"},
}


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
        query, endings = self.query, _ENDINGS[self.language]
        is_records = query.table == "records"
        with scratch_folder() as folder:
            path = folder / f"records.{query.format}"
            saved = self._save(path, query.keyed, "saved" if is_records else "rejected")
            content = Path(str(saved.output if is_records else saved.rejects)).read_bytes()
        is_partial = JobRows(self.database, self.job).counts()["pending"] > 0
        stem = _NOT_IN_A_NAME.sub(" ", title).strip(" .")[:100] or "records"
        return f"{stem}{endings['partial'] * is_partial}{endings['rejects'] * (not is_records)}.{query.format}", content

    def added_to(self, earlier: Upload, warn: Warn, *, let_in: bool) -> tuple[Saved, bytes]:
        with scratch_folder() as folder:
            [path] = write_files([(earlier.base_name, earlier.data)], folder)

            def tell(message: str) -> None:
                warn(for_people(message, self.language).replace(f"{path.parent}{os.sep}", ""))

            return self._save(path, True, "saved", tell, let_in=let_in), path.read_bytes()

    def _save(
        self, path: Path, append: bool, status: str, warn: Warn = lambda _: None, *, let_in: bool = False
    ) -> Saved:
        query = self.query
        options = query.model_dump(include={"evidence", "with_text", "rows_from"})
        layout = Layout.of(self.task, kept_columns(self.request), language=self.language, **options)
        where = Destination(path, append, spanish_csv=query.spanish_csv and path.suffix.lower() in (".csv", ".tsv"))
        with open_sink(where, layout, [], warn, Repeats(let_in=let_in, are_distinct=True), remembers=False) as sink:
            sink.take(row.outcome for row in JobRows(self.database, self.job).each(status))
            return sink.save()
