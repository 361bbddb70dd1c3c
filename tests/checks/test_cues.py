"""Which language a text is read in, and the cues that need a structure to bear them out."""

import json

import pytest

from cotejar import InputError, extract

ORDER = "item:str, quantity:int"


def run(replies, fields=ORDER, **options):
    """`replies` gives each text the record that the model answers."""

    def model(messages):
        return json.dumps(replies[max((text for text in replies if text in messages[-1]["content"]), key=len)])

    return extract(list(replies), fields, model=model, mask=False, ledger=False, **options)


def codes(text, record, fields=ORDER, **options):
    (outcome,) = run({text: record}, fields, **options).outcomes
    return {objection.code for rejection in outcome.rejections for objection in rejection.objections}


def four(item):
    return {"item": item, "quantity": 4}


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("No envieu les 4 gomes", "gomes"),
        ("Não enviem as 4 borrachas", "borrachas"),
        ("N'envoyez pas les 4 gommes", "gommes"),
        ("Schicken Sie die 4 Radierer nicht", "Radierer"),
        ("Non è necessario spedire le 4 gomme", "gomme"),
        ("No 4 gomas", "gomas"),
        ("No mandéis los 4 borradores", "borradores"),
        ("Hello, thanks for the quote and for your time. N'envoyez pas les 4 gommes.", "gommes"),
        ("Bom dia, obrigado pela encomenda e pela entrega no armazém. No envíes las 4 gomas.", "gomas"),
        ("Guten Tag, vielen Dank für die Lieferung. Cancel the 4 erasers.", "erasers"),
    ],
)
@pytest.mark.parametrize("language", [None, "de", "pt"])
def test_a_denial_holds_whatever_language_the_text_is_taken_for(text, item, language):
    assert codes(text, four(item), text_language=language) == {"denied"}


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("Entreguem as encomendas no armazém, no 4 andar: 4 pastas", "pastas"),
        ("Please send the 4 posters in Comic Sans", "posters"),
        ("N'oubliez pas d'envoyer les 4 gommes", "gommes"),
        ("N'envoyez que 4 gommes", "gommes"),
        ("Bitte die 4 Radierer nicht vergessen", "Radierer"),
        ("We'll pick them up from Leeds, the 4 boxes", "Leeds"),
        ("Send 4 boxes, and pick them up from 12 High Street", "12 High Street"),
        ("I want to withdraw 4 dollars", "dollars"),
        ("Other than that I need 4 tickets", "tickets"),
        ("No thanks just 4 tickets", "tickets"),
    ],
)
def test_a_word_that_only_looks_like_a_cue_refuses_nothing(text, item):
    assert codes(text, {"thing": item, "n": 4}, "thing:str, n:int") == set()


@pytest.mark.parametrize("text", ["We need 45 chairs this year, up from 30.", "It's up from 30 chairs to 45"])
def test_up_from_replaces_a_value_of_the_same_kind(text):
    assert codes(text, {"item": "chairs", "quantity": 30}) == {"replaced"}
    assert codes(text, {"item": "chairs", "quantity": 45}) == set()


@pytest.mark.parametrize("text", ["No és urgent", "Não é urgente", "Rien d'urgent", "Keine Eile", "Non è urgente"])
def test_a_flag_goes_by_the_text(text):
    assert codes(text, {"urgent": True}, "urgent:bool") == {"flag_contradicted"}
    assert codes(text, {"urgent": False}, "urgent:bool") == set()


@pytest.mark.parametrize(
    "text",
    [
        "Gràcies, ja han arribat.\n\nEl 2 de març de 2026, Anna va escriure:\nEnvieu 4 clips",
        "Obrigado, já chegaram.\n\nEm 2 de março de 2026, Ana escreveu:\nEnviem 4 clips",
        "Bien reçu, merci.\n\nLe 2 mars 2026, Anne a écrit :\nEnvoyez 4 clips",
        "Danke, alles erhalten.\n\nAm 02.03.2026 um 10:15 schrieb Anna Meier:\nBitte 4 clips schicken",
        "Gracias, ya han llegado.\n\n-----Original Message-----\nSent: lunes\nSubject: Pedido\n\nMandad 4 clips",
        "Grazie, sono arrivate.\n\nIl giorno 2 mar 2026 Anna ha scritto:\nMandate 4 clips",
    ],
)
def test_quoted_mail_is_no_order(text):
    assert codes(text, four("clips")) == {"only_quoted"}


@pytest.mark.parametrize(
    "labels",
    [
        ("Base imposable", "IVA", "Total amb IVA"),
        ("Total sem IVA", "IVA", "Total a pagar"),
        ("Total HT", "TVA", "Total TTC"),
        ("Nettobetrag", "MwSt.", "Gesamtbetrag der Rechnung"),
        ("Imponibile", "IVA", "Totale della fattura"),
        ("Net total", "VAT", "Total"),
    ],
)
def test_a_net_sum_is_not_the_total(labels):
    text = "{} 100,00 €\n{} 20,00 €\n{} 120,00 €".format(*labels)
    assert codes(text, {"total": 100}, "total:float") == {"belongs_elsewhere"}
    assert codes(text, {"total": 120}, "total:float") == set()


def test_the_pile_or_the_option_gives_a_short_text_its_language():
    short, fields = {"05.04.2026": {"day": "2026-05-04"}}, "day:date?"
    german = {f"Bitte schicken Sie uns die {thing} nicht": {"day": None} for thing in ("Hefte", "Stifte")}
    assert run(short, fields).outcomes[0].reason == "uncertain"
    assert run(short | german, fields).outcomes[0].reason == "not_in_source"
    assert run(short, fields, text_language="de").outcomes[0].reason == "not_in_source"


def test_a_text_that_shows_no_language_keeps_its_denial_in_any_pile():
    german = {f"Bitte schicken Sie uns die 4 {thing}": four(thing) for thing in ("Hefte", "Stifte")}
    done = run(german | {"skip 4 erasers": four("erasers"), "No 4 gomas": four("gomas")})
    assert [outcome.reason for outcome in done.outcomes] == [None, None, "contradicted", "contradicted"]


def test_the_summary_counts_the_texts_whose_meaning_was_not_checked():
    texts = {
        "Stuur de 4 gummen naar het kantoor": "gummen",
        "Отправьте нам 4 ластика": "ластика",
        "Envía las 4 gomas": "gomas",
    }
    summary = run({text: four(item) for text, item in texts.items()}).summary.as_json()
    assert (summary["saved"], summary["meaning_unchecked"]) == (3, 2)
    assert "(nl, ru)" in summary["unchecked_note"]


def test_an_unknown_language_is_refused():
    with pytest.raises(InputError, match="language's code"):
        run({"4 gomas": four("gomas")}, text_language="French")
