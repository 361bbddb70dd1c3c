import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pandas
import polars
import pyarrow
import pytest

import cotejar
from cotejar.models.embedded import library
from tests.support.embedded import SMALL
from tests.support.orders import FIELDS, order, reader

CELLS = ["4 gomas", None, "Hola"]


@pytest.mark.parametrize(
    "column",
    [pandas.Series(CELLS), pandas.Series(CELLS, dtype="string"), polars.Series(CELLS), pyarrow.chunked_array([CELLS])],
    ids=["pandas", "pandas with NA", "polars", "arrow"],
)
def test_a_column_is_texts(server, column):
    server.script(reader)
    done = cotejar.extract(column, FIELDS, **server.options)
    assert (done.records, [one.reason for one in done.rejects]) == ([order("gomas", 4)], ["empty", "no_record"])


def test_the_batch_function_works_in_other_processes_on_any_frame(server):
    server.script(reader)
    extractor = cotejar.BatchExtractor(FIELDS, text_column="said", id_column="n", **server.options)
    columns = {"n": [7, 8, 9], "said": CELLS}
    batches = [pandas.DataFrame(columns, index=[5, 3, 1]), polars.DataFrame(columns), pyarrow.table(columns), columns]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        frame, *others = pool.map(extractor, batches)
    assert (list(frame.index), tuple(frame.columns)) == ([5, 3, 1], extractor.COLUMNS)
    assert others == [frame.to_dict("list")] * 3
    assert (others[0]["_id"], json.loads(others[0]["records"][0])) == (["7", "8", "9"], [order("gomas", 4)])
    assert len(server.requests) == 2
    with pytest.raises(cotejar.InputError, match="no column 'said'"):
        extractor({"text": []})


@pytest.mark.embedded
def test_a_process_loads_the_embedded_model_once(monkeypatch):
    loads, load = [], library.load
    monkeypatch.setattr(library, "load", lambda *args: loads.append(args) or load(*args))
    sent = pickle.dumps(cotejar.BatchExtractor("quantity:int", model=SMALL))
    assert [pickle.loads(sent)([text])["model"] for text in ("4 gomas", "5 tizas")] == [[SMALL]] * 2
    assert len(loads) == 1
