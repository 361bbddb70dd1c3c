import re
import tomllib
from datetime import date
from pathlib import Path

import pytest

import cotejar
from cotejar.lang import cldr, lexicon
from cotejar.text.corrections import Withdrawals
from cotejar.text.folding import fold
from cotejar.text.outline import Outline
from cotejar.text.source import Source

PACKAGE = Path(cotejar.__file__).parent
WEDNESDAY = date(2026, 3, 11)
ORDERS = {
    "es": "No mandéis las cuatro gomas. Mandad media docena de lápices pasado mañana a las cinco y cuarto.",
    "en": "Don't send the four erasers. Send half a dozen pencils the day after tomorrow at quarter past five.",
}


def test_every_entry_that_is_looked_up_exists():
    """A misspelt name would be an empty entry, and its check would pass in silence."""
    files = list(PACKAGE.glob("lang/*/*.toml"))
    topics = [(path.stem, tomllib.loads(path.read_text("utf-8"))) for path in files]
    entries = {
        *cldr.ENTRIES,
        *(f"{topic}.{key}" for topic, keys in topics for key in keys | keys.get("since_format_1", {})),
    }
    written = "".join(path.read_text("utf-8") for path in (*files, *PACKAGE.glob("text/*.py")))
    names = set(re.findall(r'["<]([a-z_]+\.[a-z_]+)[">]', written))
    assert len(names) > 200
    assert names - entries == {"others.toml"}


def read(text, code):
    source = Source(text, WEDNESDAY, lexicon(code))
    return (
        [number.value for number in source.numbers],
        [day for written in source.dates for day in written.readings],
        [written.readings[0].isoformat("minutes") for written in source.times],
        [one.force for one in Withdrawals(Outline(source)).over(15, 20)],
    )


@pytest.mark.parametrize("code", ORDERS)
def test_a_language_reads_its_own_text_with_no_word_of_another(code):
    assert read(ORDERS[code], code) == ([4, 6], [date(2026, 3, 13)], ["05:15"], ["refused"])


@pytest.mark.parametrize(("written", "code"), [("es", "en"), ("en", "es")])
def test_a_language_finds_nothing_in_the_text_of_another(written, code):
    assert read(ORDERS[written].replace(" a las", " hacia las"), code) == ([], [], [], [])


def test_a_weekday_that_has_a_short_form_is_evidence_as_a_whole_word():
    assert Source("A week on Friday.", WEDNESDAY).find_date("2026-03-20").span == (0, 16)


def test_folding_drops_case_accents_and_typography():
    assert fold("Añó ’Œuvre’ – STRAßE") == "ano 'oeuvre' - strasse"


@pytest.mark.parametrize(
    ("code", "lead"),
    [
        ("ca", "el meu PIN és"),
        ("pt", "a minha senha é"),
        ("fr", "mon code secret est"),
        ("de", "meine Geheimzahl lautet"),
        ("it", "il mio codice è"),
    ],
)
def test_each_language_has_the_words_that_lead_to_a_code(code, lead):
    leads_to_a_code = lexicon(code).regex(r"\b<labels.before_a_code>(?: <labels.up_to_a_code>)*$").search
    assert leads_to_a_code(fold(lead))
    assert not leads_to_a_code("total")
