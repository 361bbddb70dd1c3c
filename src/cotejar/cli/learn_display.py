"""What `learn` shows people: progress, then what cross-validation says to expect."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotejar.cli.output import console, counted, print_table, say, warn
from cotejar.records.learning.teaching import OnStep
from cotejar.records.measure.binomial import share
from cotejar.records.readers.learnt.report import Report


@contextmanager
def learning_progress(labels: int) -> Iterator[OnStep]:
    terminal = console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    progress = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
    bar = progress.add_task(f"Learning from {counted(labels, 'label')}")

    def on_step(done: int, total: int) -> None:
        progress.update(bar, completed=done, total=total)
        # No sooner, or it would draw over the bar of the encoder's download.
        progress.start()

    try:
        yield on_step
    finally:
        progress.stop()


def show_report(report: Report, output: Path) -> None:
    if report.records:
        rows = [[name, one.labelled, one.wrong_drafts, one.wrong_saved] for name, one in report.fields.items()]
        print_table(["Field", "Labelled", "Wrong in drafts", "Wrong when saved"], rows)
        say()
        for line in _expectations(report):
            say(line)
    for warning in report.warnings:
        warn(warning)
    say(f"Wrote the reader to {output}. Read a pile with it: cotejar extract ... --reader {output}")


def _expectations(report: Report) -> Iterator[str]:
    yield f"Each of {counted(report.labels, 'label')} was read by a reader that had not seen it."
    if report.too_few_labels:
        yield f"{report.right_drafts:,} of {counted(report.records, 'record')} were drafted right."
        return
    yield f"It will settle about {report.settled:.0%} of such texts, at a confidence of {report.threshold:g} or more."
    if report.saved:
        wrong = share(report.wrong, report.saved)
        counts = f"{report.wrong:,} of {report.saved:,}; 95% interval {wrong.low:.0%} to {wrong.high:.0%}"
        yield f"Of the records that it saves, about {wrong.value:.1%} will be wrong ({counts})."
    if report.missed:
        yield f"It missed {counted(report.missed, 'labelled record')} in the texts that it settled."
    if (half := report.right_drafts_with_half) is not None:
        advice = "More labels would help" if report.more_labels_would_help else "More labels would add little"
        now, before = (f"{right / report.records:.0%}" for right in (report.right_drafts, half))
        yield f"{advice}: {now} of all its drafts are right, and {before} with half as many labels."
