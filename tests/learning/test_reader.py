import pickle
from contextlib import closing
from dataclasses import replace

import pytest

import cotejar
from cotejar import ErrorRateNotMet, InputError, Reader, extract
from cotejar.inputs.table import ReadOptions
from cotejar.label import load_labels
from cotejar.labels.store import LabelStore
from cotejar.learning.suggestions import best_guesses, most_useful
from cotejar.ledger.database import Database
from cotejar.options import ledger_path
from cotejar.task import make_task
from cotejar.text.source import Source
from tests.support.lessons import labelled, taught, unseen
from tests.support.orders import FIELDS, order

STRANGE = [
    "The quarterly report shows that revenue grew by 7 percent in Asia.",
    "Patient presents with 3 days of fever and a dry cough.",
    "git rebase failed with 2 conflicts in the lockfile",
]


def alone(texts, **options):
    return extract(texts, FIELDS, reader=taught(), model="none", **options)


def test_it_reads_new_texts_with_evidence_and_no_call():
    texts, expected = zip(*unseen(30), strict=True)
    done = alone(texts)
    settled = [(one, label) for one, label in zip(done.outcomes, expected, strict=True) if one.reason != "uncertain"]
    assert len(settled) >= 25
    assert all([record.data for record in one.records] == [label] * bool(label) for one, label in settled)
    record = next(one for one, label in settled if label).records[0]
    assert record.evidence["spans"]["item"]["text"] == record.data["item"]
    assert (done.summary.usage.calls, done.summary.read_by["reader"], done.summary.drift) == (0, 30, None)


def test_its_drafts_pass_the_same_checks():
    [outcome] = alone(["Mandad 19 gomas."], rule="quantity < 10").outcomes
    assert (outcome.reason, outcome.rejections[0].draft) == ("broken_rule", order("gomas", 19))


def test_only_its_doubts_go_to_the_model(server):
    server.script(None)
    done = extract(["Mandad 7 gomas.", STRANGE[0]], FIELDS, reader=taught(), **server.options)
    assert [request.last.count(STRANGE[0]) for request in server.requests] == [1]
    assert [(one.read_by, one.unfamiliar) for one in done.outcomes] == [("reader", False), ("model", True)]


def test_it_abstains_on_texts_unlike_its_own_and_the_run_says_so(caplog):
    done = alone(STRANGE)
    assert [outcome.reason for outcome in done.outcomes] == ["uncertain"] * 3
    assert "drifted" in done.summary.as_json()["drift"]
    assert "drifted" in caplog.text


def test_odd_texts_are_rejected_with_a_reason():
    done = alone(["\u200b", "\ud800 3 gomas \x00", "a" * 60_000, "¿"])
    assert done.outcomes[2].reason == "too_long"
    assert not done.pending


def test_cases_that_it_was_taught_from_are_no_evidence():
    with pytest.raises(ErrorRateNotMet):
        alone(["Mandad 7 gomas."], max_error_rate=0.2, cases=labelled(60))
    assert alone(["Mandad 7 gomas."], max_error_rate=0.2, cases=unseen(40)).summary.calibration.met


def test_too_few_labels_give_guesses_but_settle_nothing(caplog):
    reader = cotejar.learn(labelled(8), FIELDS)
    assert reader.report.too_few_labels
    assert "Too few labels" in caplog.text
    [outcome] = extract(["Mandad 7 gomas."], FIELDS, reader=reader, model="none").outcomes
    assert (outcome.reason, outcome.rejections[0].draft["quantity"]) == ("uncertain", 7)
    with pytest.raises(ErrorRateNotMet, match="too few"):
        cotejar.learn(labelled(8), FIELDS, max_error_rate=0.05)


def test_labels_that_teach_nothing_are_refused_and_a_bad_cell_is_left_out(caplog):
    with pytest.raises(InputError, match="nothing to learn"):
        cotejar.learn([], FIELDS)
    with pytest.raises(InputError, match="--many"):
        cotejar.learn([("3 gomas y 2 tizas", [order("gomas", 3), order("tizas", 2)])], FIELDS)
    assert cotejar.learn([("Mandad 99 gomas.", order("gomas", 99))], FIELDS).report.fields["quantity"].labelled == 0
    assert "quantity: values that break the schema" in caplog.text


def test_its_file_is_small_holds_no_text_and_reads_the_same(tmp_path):
    taught().save(path := tmp_path / "orders.reader")
    content, texts = path.read_bytes(), [text for text, _ in unseen(5)]
    assert len(content) < 300_000
    assert not any(word.encode() in content for word in ("gomas", "Mandad", "reuni"))
    assert Reader.load(path).fingerprint == pickle.loads(pickle.dumps(taught())).fingerprint == taught().fingerprint
    assert extract(texts, FIELDS, reader=path, model="none").outcomes == alone(texts).outcomes


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda content: content[:-9], "damaged"),
        (lambda content: content[:20], "damaged"),
        (lambda content: content[:5000] + b"?" + content[5001:], "damaged"),
        (lambda content: content.replace(b"reader 2", b"reader 3", 1), "another version"),
        (lambda content: pickle.dumps(content), "not a reader"),
        (lambda content: b"", "not a reader"),
    ],
)
def test_a_file_that_is_no_sound_reader_is_refused(change, said):
    with pytest.raises(InputError, match=said):
        Reader.from_bytes(change(taught().to_bytes()))


def test_a_reader_for_another_schema_or_encoder_is_refused():
    with pytest.raises(InputError, match="differs in: quantity, urgent"):
        make_task("item:str, quantity:str", reader=taught())
    with pytest.raises(InputError, match="Leave out --many"):
        make_task(FIELDS, reader=taught(), many=True)
    make_task("urgent:bool, quantity:int 1..500, item:str", reader=taught())
    other = replace(taught(), header=replace(taught().header, encoder="another"))
    with pytest.raises(InputError, match="another encoder"):
        extract(["Mandad 7 gomas."], FIELDS, reader=other, model="none")


def test_the_next_text_to_label_is_a_doubtful_one_and_never_one_that_is_labelled():
    known = [text for text, _ in labelled(5)]
    odd = "Con unos 6 estuches o así nos vale, si quedan"
    sources = [Source(text) for text in (*known, "Mandad 7 gomas.", odd, odd, "Faltan 9 mapas.")]
    task = make_task(FIELDS, reader=taught())
    chosen = most_useful(task, known, sources, 9)
    assert (chosen[0], sorted(chosen)) == (6, [5, 6, 8])
    assert sorted(most_useful(make_task(FIELDS), known, sources, 9)) == [5, 6, 8]
    assert best_guesses(task, sources[5:6])[0].drafts[0].data == order("gomas", 7)


def test_with_no_labels_given_it_takes_the_tasks_own():
    with pytest.raises(InputError, match="no stored labels"):
        cotejar.learn(None, FIELDS, task="orders")
    labels = load_labels(labelled(4), None, ReadOptions(), print)
    with closing(Database(ledger_path(None))) as database:
        LabelStore(database, "orders").add(labels)
    assert cotejar.learn(None, FIELDS, task="orders").report.labels == 4
