"""The learnt reader: right and wrong records by the number of labels, alone, beside spaCy and before a language model.

    python benchmarks/learning.py DATA tasks --labels 200 [--only TASK...] [--wrong 0.05]
    python benchmarks/learning.py DATA leave_one_out --labels 200
    python benchmarks/learning.py DATA setfit --labels 200 --setfit PYTHON [--pairs 20]
    python benchmarks/learning.py DATA curve [--labels 10 50 200] [--spacy PYTHON]
    python benchmarks/learning.py DATA receipts [--spacy PYTHON] [--beside 20] [--ledger FILE]
    python benchmarks/learning.py DATA cascade [--model local] [--ledger FILE] [--count 50]
    python benchmarks/learning.py DATA apprentice

DATA holds `score.py`, `extraction/SET/{schema.json,examples.jsonl,cases.jsonl,pile.jsonl}` and
`documents/sroie_receipts`. The labels are the first of a set's pile, and the score is on its cases. A set with no pile
is read a quarter at a time, by readers taught from the rest. PYTHON has spaCy or SetFit.
"""

import argparse
import json
import random
import runpy
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cotejar
from cotejar.evaluation.scores import score_text
from cotejar.learning import validation
from cotejar.models import hub
from cotejar.models.encoder.weights import DEFAULT_ENCODER
from cotejar.run import run_resident
from cotejar.schema.loading import load_record_schema

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.scripted import ScriptedServer

FOLDS = 4
# As in extraction.py, so that its ledger serves.
FIRST_CASE = 100
RECEIPT_LABELS = 150
CHOICES = {"banking77": "category", "bank_tickets": "category", "xsid_de": "intent"}
SETFIT_FILES = ("modules.json", "1_Pooling/config.json", "tokenizer_config.json", "sentence_bert_config.json")
SETFIT_FILES += ("config.json", "tokenizer.json", "model.safetensors")
# The tuned constants, each with a rival value.
RIVALS = {
    "as shipped": {},
    "unbalanced choices": {"cotejar.learning.choices._BALANCE": 0},
    "one margin": {"cotejar.learning.training._SPAN_MARGIN": 3, "cotejar.learning.training._RARE_MARGIN": 0},
    "less context": {"cotejar.readers.learnt.tagger._FADING": (0.6, 0.36, 0.22, 0.13, 0.08)},
    "firm scales": {"cotejar.learning.validation._FIRMNESS": validation._FIRMNESS * 5},
}
# What a wrong record costs, in right ones. A draft is worth saving from a confidence of 0.8.
COST = 4


class Tally:
    def __init__(self, data):
        self._score = runpy.run_path(str(data / "score.py"))["score"]
        self._totals = defaultdict(Counter)

    def score(self, folder, cases, records):
        saved = [record | {"_id": case["id"]} for case, record in zip(cases, records, strict=True) if record]
        return self._score(cases, saved, schema_of(folder))

    def add(self, name, folder, cases, records, **more):
        for where in ("all", folder.name):
            self._totals[where, name].update(self.score(folder, cases, records) | more)

    def show(self):
        for (where, name), total in sorted(self._totals.items()):
            right, wrong = total["right"], total["wrong"]
            shares = f"{right / max(total['with_record'], 1):.1%} right, {wrong / max(right + wrong, 1):.1%} wrong"
            print(where, name, shares, json.dumps(total), sep=" | ", flush=True)
        self._totals.clear()


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def schema_of(folder):
    return json.loads((folder / "schema.json").read_text(encoding="utf-8"))


def splits(folder, part=slice(None)):
    """Labels to learn from, and the cases to read with them."""
    cases = lines(folder / "cases.jsonl")
    if (folder / "pile.jsonl").exists():
        return [(lines(folder / "pile.jsonl"), cases[part])]
    size, examples = len(cases) // FOLDS, lines(folder / "examples.jsonl")
    folds = ([case for case in cases[at : at + size] if case in cases[part]] for at in range(0, len(cases), size))
    return [(examples + [case for case in cases if case not in fold], fold) for fold in folds if fold]


def first_records(done, least=0):
    assert not done.pending, done.summary.pending_cause
    kept = (outcome.records for outcome in done.outcomes)
    return [records[0].data if records and (records[0].confidence or 0) >= least else None for records in kept]


def both_readers(folder, labels, cases, spacy):
    """Each method's name, its records, and its CPU seconds to learn and to read."""
    schema, texts, began = schema_of(folder), [case["text"] for case in cases], time.process_time()
    reader = cotejar.learn(labels, schema)
    learning, began = time.process_time() - began, time.process_time()
    done = cotejar.extract(texts, schema, reader=reader, model="none", min_confidence=0)
    seconds = {"learning": round(learning), "reading": round(time.process_time() - began, 1)}
    yield "every draft", first_records(done), seconds | done.summary.reasons
    yield "default threshold", first_records(done, reader.threshold), {"unfamiliar": done.summary.unfamiliar}
    if spacy:
        job = json.dumps({"schema": schema, "labels": labels, "texts": texts})
        peer = json.loads(
            subprocess.check_output([spacy, "-I", Path(__file__).with_name("spacy_peer.py")], input=job.encode())
        )
        yield "spaCy", peer.pop("records"), peer


def curve(arguments, tally, folders):
    for count in arguments.labels:
        for folder in folders:
            for labels, cases in splits(folder):
                for name, records, more in both_readers(folder, labels[:count], cases, arguments.spacy):
                    tally.add(f"{count} labels, {name}", folder, cases, records, **more)
        tally.show()


def held_out(data):
    """Each public task's folder, its labels and the cases that nothing was tuned on."""
    for name in ("banking77", "bank_tickets", "xsid_de"):
        folder = data / "extraction" / name
        yield folder, lines(folder / "pile.jsonl"), lines(folder / "cases.jsonl")
    for cases in sorted(data.glob("second/[ed]*/*/cases.jsonl")):
        folder = data / cases.parent.relative_to(data / "second")
        pile = folder / "pile.jsonl"
        yield folder, lines(pile if pile.exists() else folder / "cases.jsonl"), lines(cases)
    folder = data / "second/unseen/nlupp_hotels"
    yield folder, lines(folder / "train.jsonl"), lines(folder / "cases.jsonl")


def spoilt(labels, share):
    """With one field of some labels taken from another label."""
    chance, labels = random.Random(0), deepcopy(labels)
    records = [label["expected"] for label in labels if label["expected"]]
    for record in chance.sample(records, round(share * len(records))):
        record.update([chance.choice([one for other in records for one in other.items() if one not in record.items()])])
    return labels


def taught_and_read(labels, schema, cases):
    """The reader, its CPU seconds to learn, and what it made of the cases."""
    began = time.process_time()
    reader = cotejar.learn(labels, schema)
    seconds = round(time.process_time() - began, 1)
    day, texts = cases[0].get("reference_date"), [case["text"] for case in cases]
    return reader, seconds, cotejar.extract(texts, schema, reader=reader, model="none", reference_date=day)


def tasks(arguments, tally, _):
    for folder, pile, cases in held_out(arguments.data):
        for count in arguments.labels if folder.name in (arguments.only or [folder.name]) else ():
            reader, seconds, done = taught_and_read(spoilt(pile[:count], arguments.wrong), schema_of(folder), cases)
            more = {"learning": seconds, "suspects": len(reader.suspects)}
            for name, records in ("every draft", map(draft_of, done.outcomes)), ("default", first_records(done)):
                score = tally.score(folder, cases, list(records))
                print(folder.name, f"{count} labels", name, json.dumps(score | more), sep=" | ", flush=True)


def leave_one_out(arguments, tally, _):
    """On the piles alone: each task gets the constants that do best on the others."""
    scores = defaultdict(dict)
    for folder, pile, _ in held_out(arguments.data):
        if folder.name not in (arguments.only or [folder.name]):
            continue
        count = min(arguments.labels[0], 2 * len(pile) // 3)
        for name, constants in RIVALS.items():
            with ExitStack() as patches:
                for constant in constants.items():
                    patches.enter_context(patch(*constant))
                *_, done = taught_and_read(pile[:count], schema_of(folder), rest := pile[count:][-300:])
            score = scores[folder.name][name] = tally.score(folder, rest, first_records(done))
            score["merit"] = round((score["right"] - COST * score["wrong"]) / score["with_record"], 3)
            print(folder.name, name, json.dumps(score), sep=" | ", flush=True)
    for task, own in scores.items():
        best = max(RIVALS, key=lambda name: sum(one[name]["merit"] for one in scores.values() if one is not own))
        print(task, f"the other tasks choose: {best}", json.dumps(own[best]), sep=" | ")


def setfit(arguments, *_):
    """Each task's one choice, in the texts that hold a record."""
    modules, *_ = (hub.download(DEFAULT_ENCODER, name) for name in SETFIT_FILES)
    for folder, pile, cases in held_out(arguments.data):
        if not (name := CHOICES.get(folder.name)):
            continue
        field = schema_of(folder)["properties"][name]
        labels, cases = ([one for one in some if one["expected"]] for some in (pile[: arguments.labels[0]], cases))
        pairs = [(one["text"], {name: one["expected"][name]}) for one in labels]
        _, seconds, done = taught_and_read(
            pairs, {"properties": {name: field}, "required": [name], "type": "object"}, cases
        )
        ours = {"answers": [field["enum"].index(draft_of(one)[name]) for one in done.outcomes], "learning": seconds}
        job = {"encoder": str(modules.parent), "pairs": arguments.pairs, "texts": [one["text"] for one in cases]}
        job |= {
            "labelled": [text for text, _ in pairs],
            "answers": [field["enum"].index(one[name]) for _, one in pairs],
        }
        peer = [arguments.setfit, "-I", Path(__file__).with_name("setfit_peer.py")]
        theirs = json.loads(subprocess.check_output(peer, input=json.dumps(job).encode()))
        for method, found in ("Cotejar", ours), ("SetFit", theirs):
            answers = zip(found["answers"], cases, strict=True)
            right = sum(field["enum"][answer] == case["expected"][name] for answer, case in answers)
            told = f"{right} of {len(cases)} right", f"{found['learning']} s to learn from {len(labels)}"
            print(folder.name, method, *told, sep=" | ", flush=True)


def receipts(arguments, tally, _):
    folder = arguments.data / "documents/sroie_receipts"
    every = lines(folder / "cases.jsonl")
    labels, cases = every[:RECEIPT_LABELS], every[RECEIPT_LABELS:]
    shops = {label["expected"]["company"] for label in labels}
    unseen = [at for at, case in enumerate(cases) if case["expected"]["company"] not in shops]
    first = cases[: arguments.beside]
    for name, records, more in both_readers(folder, labels, cases, arguments.spacy):
        tally.add(name, folder, cases, records, **more)
        if first:
            tally.add(f"{name}, first {len(first)}", folder, first, records[: len(first)])
        tally.add(f"{name}, unseen shops", folder, [cases[at] for at in unseen], [records[at] for at in unseen])
    if first:
        options = {"examples": folder / "examples.jsonl", "model": arguments.model, "ledger": arguments.ledger}
        texts, began = [case["text"] for case in first], time.process_time()
        records = first_records(cotejar.extract(texts, schema_of(folder), min_confidence=0, **options))
        tally.add(f"the model, first {len(first)}", folder, first, records, reading=round(time.process_time() - began))
    tally.show()


def draft_of(outcome):
    return outcome.records[0].data if outcome.records else outcome.rejections[0].draft


def second_opinions(done, schema):
    """The cascade's records, had the reader's draft been allowed to confirm a doubted answer, or to refuse any."""
    confirming, refusing = first_records(done["both"]), first_records(done["both"])
    for at, (ours, theirs) in enumerate(zip(done["reader"].outcomes, done["both"].outcomes, strict=True)):
        if theirs.read_by == "model" and (answer := draft_of(theirs)):
            agrees = all(score_text([answer], draft_of(ours), schema).right)
            confirming[at] = answer if agrees and theirs.reason == "uncertain" else confirming[at]
            refusing[at] = refusing[at] if agrees else None
    return {"both, confirming": confirming, "both, refusing": refusing}


def cascade(arguments, tally, folders):
    for folder in folders:
        options = {"examples": folder / "examples.jsonl", "model": arguments.model, "ledger": arguments.ledger}
        for labels, cases in splits(folder, slice(FIRST_CASE, FIRST_CASE + arguments.count)):
            reader, texts = cotejar.learn(labels[:200], schema_of(folder)), [case["text"] for case in cases]
            ways = {"reader": {"reader": reader, "model": "none"}, "both": {"reader": reader}}
            done = {}
            for name, own in ways.items():
                done[name] = run_resident(cotejar.aextract(texts, folder / "schema.json", **options | own))
                tally.add(name, folder, cases, first_records(done[name]), to_model=done[name].summary.read_by["model"])
            for name, records in second_opinions(done, load_record_schema(schema_of(folder))).items():
                tally.add(name, folder, cases, records)
    tally.show()


def apprentice(_, tally, folders):
    """`--learn` on a pile and its cases, with a teacher that gives the labels."""
    for folder in (folder for folder in folders if (folder / "pile.jsonl").exists()):
        cases = lines(folder / "pile.jsonl") + lines(folder / "cases.jsonl")
        answers = {case["text"]: case["expected"] for case in cases}

        def teacher(request, answers=answers):
            record = answers[max((text for text in answers if text.strip() in request.last), key=len)]
            return {"records": [record] if record else []}

        with ScriptedServer() as server, TemporaryDirectory() as scratch:
            server.script(teacher)
            options = server.options | {"ledger": f"{scratch}/ledger", "mask": False}
            done = cotejar.extract([case["text"] for case in cases], schema_of(folder), learn=True, **options)
        counts = {name: getattr(done.summary.learning, name) for name in ("checked", "agreed", "handed_back")}
        tally.add("--learn", folder, cases, first_records(done), to_model=done.summary.read_by["model"], **counts)
    tally.show()


def main():
    every = tasks, leave_one_out, setfit, curve, receipts, cascade, apprentice
    measures = {measure.__name__: measure for measure in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--labels", type=int, nargs="+", default=[10, 50, 100, 200, 1500])
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--wrong", type=float, default=0, metavar="SHARE", help="of the labels, to make wrong")
    parser.add_argument("--spacy", metavar="PYTHON")
    parser.add_argument("--setfit", metavar="PYTHON")
    parser.add_argument("--pairs", type=int, default=20, help="of each kind that SetFit makes for each label")
    parser.add_argument("--model", default="local")
    parser.add_argument("--ledger")
    parser.add_argument("--beside", type=int, default=0, metavar="N", help="also give the model the first N receipts")
    parser.add_argument("--count", type=int, default=50, help="cases from each set, for the cascade")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.data.glob("extraction/*/examples.jsonl"))
    measures[arguments.measure](arguments, Tally(arguments.data), folders)


if __name__ == "__main__":
    main()
