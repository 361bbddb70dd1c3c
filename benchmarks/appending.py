"""Add 100 rows to a small output and to a big one, in each format, and compare the peaks of memory.

python benchmarks/appending.py [--rows 100000] [--database URL]

Then add them to workbooks in which each sheet has formulas on the next, and the last on the records.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ADDED = 100
FIELDS = "item:str, quantity:int, price:float, day:date, urgent:bool"
RESAVED = "xlsx, as Excel saves it"
FORMATS = ("csv", "json", "jsonl", "xlsx", RESAVED, "sqlite", "parquet")


def append(target: str, numbers: range, table: str | None) -> tuple[int, float, float]:
    """The rows added, the peak in MB and the CPU seconds."""
    from cotejar import Outcome, Record, Text
    from cotejar.outputs.layout import TableLayout
    from cotejar.outputs.sink import Destination, Sink
    from cotejar.schema.loading import load_record_schema

    layout, start = TableLayout(load_record_schema(FIELDS), with_text=True), time.process_time()
    texts = (Text(f"pedidos.csv:{n}", f"Por favor, enviad {n} lápices al aula.", identity=str(n)) for n in numbers)
    sink = Sink(Destination(target, append=True, table=table), layout, [], print)
    for text in sink.missing(texts):
        data = {"item": "lápices", "quantity": len(text.text), "price": 1.5, "day": "2024-01-25", "urgent": False}
        sink.add(Outcome(text, (Record(data, data, {}),)))
    added = sink.save().added
    return added, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time() - start


def resave(path: str) -> None:
    """With its texts in one shared list, which is what makes a workbook costly to read."""
    import xlsxwriter
    from python_calamine import CalamineWorkbook

    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("records")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


def chain_sheets(path: str, count: int) -> None:
    import openpyxl

    book = openpyxl.load_workbook(path)
    for number in range(1, count + 1):
        sheet, source = book.create_sheet(f"s{number}"), f"s{number + 1}" if number < count else "records"
        for row in range(1, 501):
            sheet.cell(row, 1, f"='{source}'!A{row}")
    book.save(path)


def apart(function, *args):
    """In a process of its own, so that the peak is its alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--database", help="The URL of an empty database, in which tables are left.")
    args = parser.parse_args()
    print(f"{'format':24}{'file MB':>9}{'peak, small':>13}{'peak, big':>11}{'growth':>8}{'CPU s':>7}")
    for name in (*FORMATS, *["database"] * bool(args.database)):
        peaks = []
        for rows in (ADDED, args.rows):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"out.{name.partition(',')[0]}")
                target, table = (args.database, f"of_{rows}") if name == "database" else (str(path), None)
                apart(append, target, range(rows), table)
                if name == RESAVED:
                    apart(resave, target)
                size = "" if table else f"{path.stat().st_size / 2**20:.1f}"
                # As many again are there already.
                added, peak, seconds = apart(append, target, range(rows - ADDED, rows + ADDED), table)
                assert added == ADDED
                peaks.append(peak)
        print(f"{name:24}{size:>9}{peaks[0]:>13.1f}{peak:>11.1f}{peak - peaks[0]:>8.1f}{seconds:>7.1f}", flush=True)
    for count in (10, 40):
        with tempfile.TemporaryDirectory() as folder:
            apart(append, target := f"{folder}/out.xlsx", range(ADDED), None)
            apart(chain_sheets, target, count)
            print(f"{count} sheets of 500 formulas: {apart(append, target, range(2 * ADDED), None)[2]:.1f} CPU s")


if __name__ == "__main__":
    main()
