"""How many right replies to invoices are saved, how many wrong ones are, and whether electronic invoices are exact.

python benchmarks/invoices.py DOCUMENTS_FOLDER [SET...] [--show] [--own-schema]

The folder holds `einvoices`, and sets of documents that each have a cases.jsonl. A reply is the case's label, with null
for what the label lacks. No model is called. The set `layouts` is beside this script: 40 made-up invoices in eight
languages, model-written and model-labelled. The checks were tuned on all but `invoices-apart`, though
`printed` and `layouts-apart` were each run once before that.
"""

import argparse
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cotejar
from cotejar import Text
from cotejar.checks.decide import Reading, check, decide
from cotejar.checks.draft import make_draft
from cotejar.pipeline import Pipeline
from cotejar.task import Task, make_task
from cotejar.text.source import Source

OWN_SCHEMA = (
    "supplier:str?, tax_id:str?, number:str?, date:date, net:float?, tax:float?, total:float, "
    "lines:list[{item:str, amount:float}]"
)
# Model-labelled, for the documents that don't have their buyer's name under a label.
BUYERS = {
    "AmazonWebServices": "iViveLabs Limited",
    "AzureInterior": "YourCompany",
    "FlipkartInvoice": "Anushrut Singh",
    "NetpresseInvoice": "ALEXINUX",
    "QualityHosting": "iViveLabs Ltd.",
    "SammyMaystoneLinesTest": "Taylor Riddel",
    "coolblue1": "Pino Bluebird",
    "coolblue2": "Pino Bluebird",
    "free_fiber": "de Lattre Alexis",
    "oyo": "Sanjay",
    "saeco": "Strategic Corp",
}
LABELLED_BUYER = re.compile(r"(?m)^Customer\n(.+)|^Käufer.*\n(?:.*\n){0,2}?Name:\s*([^\t\n]+)")

LAYOUTS = Path(__file__).with_name("invoice_layouts.jsonl")
SETS = ["real", "invoices-tuned", "invoices-apart", "printed", "layouts-tuned", "layouts-apart", "einvoices"]

Record = dict[str, Any]
# Its name, its text, the right reply and the buyer's name.
Case = tuple[str, Source, Record, str | None]


def right_reply(label: Record, text: str) -> Record:
    """A label that has only the amount to pay gets its total, and what is withheld, from the page's own totals."""

    def printed(name: str) -> float | None:
        found = re.search(rf"(?m)^{name} \| [^\d\n]*([\d.,]+)[.,](\d\d)", text)
        return float(re.sub(r"\D", "", found[1]) + "." + found[2]) if found else None

    if "payable" not in label:
        return label
    reply = {name: value for name, value in label.items() if name != "payable"}
    return (
        reply
        | {"total": printed("Total with tax") or label["payable"], "withheld": printed("Tax withheld")}
        | ({"tax": tax} if (tax := printed("Tax")) else {})
    )


def wrong_replies(right: Record, buyer: str | None) -> Iterator[tuple[str, Record]]:
    lines = right["lines"]
    for at, line in list(enumerate(lines))[:8]:
        if line["amount"]:
            yield "line left out", right | {"lines": lines[:at] + lines[at + 1 :]}
    for at in range(min(len(lines), 8) - 1):
        one, other = (swapped := deepcopy(lines))[at : at + 2]
        if one["amount"] != other["amount"] and one["item"] != other["item"]:
            one["amount"], other["amount"] = other["amount"], one["amount"]
            yield "amounts swapped", right | {"lines": swapped}
    for one, other in (("net", "tax"), ("net", "total"), ("tax", "total")):
        if right.get(one) is not None and right.get(other) is not None and right[one] != right[other]:
            yield "amounts swapped", right | {one: right[other], other: right[one]}
    if buyer:
        yield "buyer as supplier", right | {"supplier": buyer}


def why_refused(task: Task, source: Source, reply: Record) -> str | None:
    known = {name: value for name, value in reply.items() if name in task.schema.fields}
    return decide(check(Reading(task, source, [make_draft(known, task.schema, source)]))).detail


def documents(folder: Path, part: slice) -> Iterator[Case]:
    for case in [*map(json.loads, (folder / "cases.jsonl").read_text("utf-8").splitlines())][part]:
        source = Source.of(next(iter(cotejar.read_texts(folder / case["file"]))))
        found = LABELLED_BUYER.search(source.text)
        buyer = BUYERS.get(case["id"]) or (found and (found[1] or found[2]))
        yield case["id"], source, right_reply(case["expected"], source.text), buyer


def layouts(part: slice) -> Iterator[Case]:
    for case in [*map(json.loads, LAYOUTS.read_text("utf-8").splitlines())][part]:
        with TemporaryDirectory() as folder:
            (page := Path(folder, "invoice.html")).write_text(case.get("html", ""), "utf-8")
            text = next(iter(cotejar.read_texts(page))) if "html" in case else Text(case["id"], case["text"])
        yield case["id"], Source.of(text), case["expected"], case["buyer"]


def replies(cases: Iterator[Case], task: Task, show: bool) -> str:
    saved, tried = Counter[str](), Counter[str]()
    for name, source, right, buyer in cases:
        for kind, reply in [("right", right), *wrong_replies(right, buyer)]:
            refusal = why_refused(task, source, reply)
            tried[kind] += 1
            saved[kind] += not refusal
            if show and bool(refusal) == (kind == "right"):
                print(f"  {name}, {kind}: {refusal or [line['amount'] for line in reply['lines']]}")
    return "; ".join(f"{kind} {saved[kind]} of {count}" for kind, count in sorted(tried.items(), reverse=True))


def electronic(folder: Path, show: bool) -> str:
    """The files of one invoice must agree with each other, and every record must keep its sums."""
    task, records, times = make_task("invoice"), dict[str, list[Record]](), dict[str, list[float]]()
    files = sorted(path for path in folder.iterdir() if path.is_file())
    for path in files:
        outcome = cotejar.extract(cotejar.read_texts(path), "invoice", model="none", ledger=False).outcomes[0]
        # Timed the second time, with the libraries loaded and no run to open.
        start = time.process_time()
        Pipeline(task, []).known(next(iter(cotejar.read_texts(path))))
        times.setdefault(path.suffix, []).append(1000 * (time.process_time() - start))
        records.setdefault(path.name.partition(".")[0], []).extend(one.data for one in outcome.records)
        if show:
            print(f"  {path.name}: {outcome.detail or outcome.records[0].data}")
    agreed = sum(one == group[0] for group in records.values() for one in group)
    speeds = (f"{kind} {statistics.median(ms):.0f} ms (at most {max(ms):.0f})" for kind, ms in times.items())
    return f"{agreed} of {len(files)} saved and alike; {', '.join(speeds)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--own-schema", action="store_true", help="a list of fields in place of the built-in schema")
    given = parser.parse_args()
    task = make_task(OWN_SCHEMA if given.own_schema else "invoice")
    for name in given.sets:
        folder, _, half = name.partition("-")
        part = {"tuned": slice(0, None, 2), "apart": slice(1, None, 2), "": slice(None)}[half]
        if name == "einvoices":
            print(f"{name}: {electronic(given.folder / name, given.show)}")
        else:
            cases = layouts(part) if folder == "layouts" else documents(given.folder / folder, part)
            print(f"{name}, saved: {replies(cases, task, given.show)}")


if __name__ == "__main__":
    main()
