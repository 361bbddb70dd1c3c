import pytest

from tests.support.cli import cotejar

SPANISH = {"COTEJAR_LANGUAGE": "es_ES.UTF-8"}


def test_an_extraction_is_told_in_spanish_and_its_json_keeps_its_codes(server, tmp_path):
    server.script(lambda _: '{"item": "gomas", "quantity": 4}')
    model = ("--model", server.options["model"], "--base-url", server.url)
    arguments = ("extract", "-", "--fields", "item:str, quantity:int", *model, "--language", "es")
    texts = "Mandad 4 gomas.\nMandad 7 gomas.\n"
    told = cotejar(*arguments, stdin=texts, cwd=tmp_path).stdout
    assert "2 textos: 1 guardado, 1 rechazado. Tasa de rechazo: 50%." in told
    assert "Escrito: 1 registro en records.json y 1 rechazo en" in told
    assert "not_in_source" not in told
    assert "1 guardado" in cotejar("runs", "show", env=SPANISH).stdout
    result = cotejar("runs", "show", "--json", env=SPANISH).json
    assert [one["reason"] for one in result["outcomes"]] == [None, "not_in_source"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--language=es", "extrat"], "No existe el comando 'extrat'. ¿Querías decir 'extract'?"),
        (["extract", "--language", "es"], "Falta el argumento INPUT"),
        (["runs", "list", "--language", "es", "--ledger"], "--ledger necesita un valor."),
        (["code", "--language", "node", "--language", "es", "x", "--agree", "dos"], "--agree debe ser un número"),
        (["json", "check", "missing.json", "--language", "es"], "No se puede leer missing.json: no existe"),
        (["runs", "list", "--language", "fr"], "--language must be one of en, es."),
    ],
)
def test_usage_errors_are_worded(arguments, told):
    result = cotejar(*arguments)
    assert result.returncode == 2
    assert told in result.stderr


def test_the_help_is_worded_and_the_flag_beats_the_variable():
    assert "Opciones habituales:" in cotejar("extract", "--help", env=SPANISH).stdout
    assert "Common options:" in cotejar("extract", "--help", "--language", "en", env=SPANISH).stdout
