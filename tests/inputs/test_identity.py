from cotejar.inputs import texts as identity


def test_a_row_is_known_in_any_file_place_and_order_of_columns(save, read):
    monday = read(save("a.csv", "de,día,text\nAna,2,tizas\nLuis,2,tizas\nAna,3,tizas\nAna,2,tizas\n"))
    tuesday = read(save("b.jsonl", '{"Text": "gomas"}\n{"Text": "tizas ", "DIA": 2, "de": "Luis", "nota": ""}\n'))
    assert len({text.identity for text in monday + tuesday}) == 5
    assert tuesday[1].identity == monday[1].identity


def test_an_id_or_a_message_id_outlasts_a_change_of_words(save, read):
    rows = save("a.csv", "id,text\n7,tizas\n7,reglas\n"), save("b.csv", "id,text\n7,gomas\n")
    first, repeated, edited = read(*rows, id_column="id")
    assert first.identity == edited.identity != repeated.identity
    one, copy = read(
        save("a.eml", "Message-ID: <7@x>\n\ntizas"), save("b.eml", "Message-Id:\n 7@x\n\ntizas\n--\nLista")
    )
    assert one.identity == copy.identity


def test_identities_do_not_change_since_outputs_keep_them(save, read):
    texts = read(save("a.csv", "id,text\n7,la\u0301pices\n"), save("a.eml", "Message-ID: <7@x>\n\ntizas"))
    assert [text.identity for text in texts] == ["tc5d198ff1364afaca52a", "tc447cbdd1d5a7266549a"]


def test_repeats_are_counted_past_what_is_kept_in_memory(monkeypatch):
    monkeypatch.setattr(identity, "_KEPT_IN_MEMORY", 1)
    assert list(map(identity.Occurrences().count, "abbabc")) == [1, 1, 2, 2, 3, 1]
