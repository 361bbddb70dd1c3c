"""A job and each of its downloads agree on which text is which."""

import json
from pathlib import Path

import pytest

from tests.support.orders import FIELDS, reader
from tests.support.tables import column, load


def extracted(service, **files):
    service.scripted.script(reader)
    uploads = [("files", (f"{name}.txt", content.encode())) for name, content in files.items()]
    response = service.http.post("/api/extract", data={"fields": FIELDS}, files=uploads)
    job = f"/api/jobs/{response.json()['id']}"
    assert service.ended(job)["status"] == "done"
    return job


def downloaded(service, job, path, **query):
    path.write_bytes(service.get(f"{job}/download", params={"format": path.suffix[1:], **query}).content)
    return path


def test_the_same_words_in_two_files_are_held_everywhere_until_they_are_let_in(service, tmp_path):
    job = extracted(service, a="Mandad 4 gomas\n3 reglas", b="5 tizas\nMandad 4 gomas", copy="Mandad 4 gomas\n3 reglas")

    def counts():
        files = (downloaded(service, job, tmp_path / name, keyed=name == "a.xlsx") for name in ("a.xlsx", "a.csv"))
        return [service.get(f"{job}/rows?status=saved").json()["total"], *(len(load(path)) for path in files)]

    [held] = service.get(f"{job}/rows?reason=duplicate").json()["rows"]
    assert (counts(), held["id"]) == ([3, 3, 3], "b.txt:2")
    assert service.post(f"{job}/rows/0/let-in").status_code == 409
    assert service.post(f"{job}/rows/{held['position']}/let-in").status_code == 200
    assert (service.ended(job)["status"], counts()) == ("done", [4, 4, 4])


@pytest.mark.parametrize(("name", "keyed", "held"), [("a.csv", True, 0), ("a.csv", False, 2), ("a.xlsx", False, 2)])
def test_adding_to_an_earlier_download_doubles_nothing_and_warns(service, tmp_path, name, keyed, held):
    path = downloaded(service, extracted(service, monday="6 gomas\n7 reglas"), tmp_path / name, keyed=keyed)
    tuesday, files = extracted(service, tuesday="6 gomas\n7 reglas\n8 tizas"), {"files": (name, path.read_bytes())}
    added = service.http.post(f"{tuesday}/download", files=files)
    path.write_bytes(added.content)
    assert (column(path, "item"), added.headers["X-Cotejar-Duplicates"]) == (["gomas", "reglas", "tizas"], str(held))
    assert ("tuesday.txt:1 (monday.txt:1)" in "".join(json.loads(added.headers["X-Cotejar-Warnings"]))) == bool(held)
    forced = service.http.post(f"{tuesday}/download?letIn=true", files=files)
    assert forced.headers["X-Cotejar-Added"] == str(1 + held)


def test_an_edited_row_with_no_key_is_known_by_the_message_beside_it(service, tmp_path):
    path = downloaded(service, extracted(service, monday="16 gomas"), tmp_path / "a.csv", withText=True)
    files = {"files": (path.name, path.read_bytes().replace(b"gomas,16", b"gomas Milan,16"))}
    added = service.http.post(f"{extracted(service, tuesday='16 gomas')}/download", files=files)
    assert (added.headers["X-Cotejar-Added"], added.headers["X-Cotejar-Duplicates"]) == ("0", "1")


def test_a_text_that_a_download_left_out_can_be_let_in_later(service, tmp_path):
    path = downloaded(service, extracted(service, a="11 gomas\n12 reglas"), tmp_path / "a.csv", keyed=True)
    job = extracted(service, b="13 tizas\n11 gomas\n14 folios")
    for let_in, rows in [(False, 4), (False, 4), (True, 5), (False, 5)]:
        files = {"files": (path.name, path.read_bytes())}
        added = service.http.post(f"{job}/download", params={"letIn": let_in}, files=files)
        path.write_bytes(added.content)
        assert (len(load(path)), added.headers["X-Cotejar-Duplicates"]) == (rows, str(5 - rows))


def test_attachments_that_are_asked_for_later_are_added_to_a_download_once(service, tmp_path):
    service.scripted.script(reader)
    mail = Path(__file__).parents[1] / "outputs/released/mail.eml"

    def job(**options):
        files = {"files": (mail.name, mail.read_bytes())}
        id = service.http.post("/api/extract", data={"fields": FIELDS, **options}, files=files).json()["id"]
        assert service.ended(f"/api/jobs/{id}")["status"] == "done"
        return f"/api/jobs/{id}"

    path, later = downloaded(service, job(), tmp_path / "a.csv", keyed=True), job(attachments="true")
    for added in ("1", "0"):
        response = service.http.post(f"{later}/download", files={"files": (path.name, path.read_bytes())})
        path.write_bytes(response.content)
        assert (column(path, "item"), response.headers["X-Cotejar-Added"]) == (["tizas", "reglas"], added)
    assert (service.ended(later)["status"], service.get(f"{later}/rows").json()["total"]) == ("done", 1)
