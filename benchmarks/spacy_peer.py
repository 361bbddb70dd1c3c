"""spaCy's NER and text classifier, from blank, for `learning.py`: a job on standard input, its records on the output.

Text and number fields are entities, placed at their first occurrence. Choices, flags and "holds a record" are the
labels of one classifier, of which each field takes its likeliest. The components have spaCy's default settings.
"""

import json
import random
import re
import sys
import time

import spacy
from spacy.training import Example
from spacy.util import filter_spans, minibatch

EPOCHS, BATCH, DROPOUT = 20, 8, 0.1
NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
RECORD = "_record"


def pattern(value):
    if isinstance(value, str):
        return r"\W*".join(map(re.escape, re.findall(r"\w+", value)))
    if isinstance(value, float):
        return re.escape(f"{value:.2f}")
    return f"{value}|{NUMBER_WORDS[value]}" if value < len(NUMBER_WORDS) else str(value)


def typed(written, field):
    if "string" in field["type"]:
        return " ".join(written.split())
    if written.lower() in NUMBER_WORDS:
        return NUMBER_WORDS.index(written.lower())
    digits = re.search(r"\d+(\.\d+)?", written)
    return digits and float(digits[0])


def example(nlp, label, options):
    text, record = label["text"], label["expected"]
    values, doc, spans = {RECORD: record is not None, **(record or {})}, nlp.make_doc(text), []
    for name, value in values.items():
        if name in options:
            doc.cats |= {f"{name}={option}": float(option == value) for option in options[name]}
        elif value is not None and (found := re.search(rf"(?<!\d)\b(?:{pattern(value)})\b", text, re.IGNORECASE)):
            spans.append(doc.char_span(*found.span(), name, alignment_mode="expand"))
    doc.ents = filter_spans([span for span in spans if span])
    return Example(nlp.make_doc(text), doc)


def read(doc, fields, options):
    record = {
        name: max(some, key=lambda one, name=name: doc.cats.get(f"{name}={one}", 0)) for name, some in options.items()
    }
    record |= {entity.label_: typed(entity.text, fields[entity.label_]) for entity in reversed(doc.ents)}
    is_held = record.pop(RECORD) and any(value is not None for value in record.values())
    return dict.fromkeys(fields) | record if is_held else None


def main():
    job, began = json.load(sys.stdin), time.process_time()
    fields = job["schema"]["properties"]
    listed = {name: field for name, field in fields.items() if "enum" in field or "boolean" in field["type"]}
    options = {RECORD: [True, False]} | {name: field.get("enum", [None, False, True]) for name, field in listed.items()}
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("xx")
    nlp.add_pipe("ner")
    if listed or not all(label["expected"] for label in job["labels"]):
        nlp.add_pipe("textcat_multilabel")
    examples = [example(nlp, label, options) for label in job["labels"]]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(EPOCHS):
        random.shuffle(examples)
        for batch in minibatch(examples, BATCH):
            nlp.update(batch, drop=DROPOUT, sgd=optimizer)
    learning, began = time.process_time() - began, time.process_time()
    records = [read(doc, fields, options) for doc in nlp.pipe(job["texts"])]
    print(
        json.dumps({"records": records, "learning": round(learning), "reading": round(time.process_time() - began, 1)})
    )


if __name__ == "__main__":
    main()
