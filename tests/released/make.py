"""Writes the fixtures beside this file. It is run with the release's source first on the path: see README.md."""

import json
import os
import random
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from datetime import date, timedelta
from pathlib import Path

import cotejar
from tests.released import jobs
from tests.released.jobs import FIELDS, HERE, order, records
from tests.support.cli import cotejar as command
from tests.support.scripted import ScriptedServer
from tests.support.service import Served

COUNTS = {
    "es": {2: "dos", 4: "cuatro", 6: "seis", 12: "doce", 21: "veintiuna"},
    "en": {2: "two", 4: "four", 12: "twelve"},
}
DAYS = {
    "es": {"mañana": 1, "pasado mañana": 2, "el viernes": 2, "el 20 de marzo": 16, "el 25/03/2026": 21, "hoy": 0},
    "en": {"tomorrow": 1, "on Saturday": 3, "on March 18th": 14, "on 2026-04-02": 29, "today": 0},
}
TIMES = {
    "es": {"21:30": "21:30", "14:15": "14:15", "nueve y media de la noche": "21:30", "20h": "20:00"},
    "en": {"7pm": "19:00", "8:45 pm": "20:45", "half past six in the evening": "18:30", "13:00": "13:00"},
}
DEPOSITS = {
    "es": {"30 €": 30, "45,50 €": 45.5, "cien euros": 100},
    "en": {"$25": 25, "£62.50": 62.5, "fifty pounds": 50},
}
PLACES = {
    "es": {"terraza": "en la terraza", "salón": "en el salón", "barra": "en la barra"},
    "en": {"terraza": "on the terrace", "salón": "in the dining room", "barra": "at the bar"},
}
BOOKINGS = {
    "es": [
        "Reserva {code}: {people} personas {day} a las {at}, {place}.",
        "Somos {people}, {day} a las {at} {place} ({code}).",
    ],
    "en": [
        "Booking {code}: {people} people {day} at {at}, {place}.",
        "Table for {people} {place} {day} at {at}, ref {code}.",
    ],
}
EXTRAS = {
    "es": (" Dejo {} de señal.", " Necesitamos trona.", " Sin trona."),
    "en": (" I paid a deposit of {}.", " We need a high chair.", " No high chair."),
}
OTHERS = [
    "¿Abrís el {} de mayo?",
    "Gracias por la cena del día {}.",
    "Is bus {} the one that stops there?",
    "I left {} keys there.",
]


def booking(chance):
    if chance.random() < 0.15:
        return {"text": chance.choice(OTHERS).format(chance.randint(2, 28)), "expected": None}
    language = chance.choice(["es", "en"])
    people, code = chance.choice([2, 3, 4, 6, 8, 12, 21]), f"{chance.choice(['RS', 'BK'])}-{chance.randint(1000, 9999)}"
    day, at, place, deposit = (chance.choice(list(words[language])) for words in (DAYS, TIMES, PLACES, DEPOSITS))
    count = COUNTS[language].get(people, people) if chance.random() < 0.6 else people
    text = chance.choice(BOOKINGS[language]).format(
        code=code, people=count, day=day, at=at, place=PLACES[language][place]
    )
    paid, chair = chance.random() < 0.5, chance.random() < 0.4
    pays, needs, needs_none = EXTRAS[language]
    expected = {
        "code": code,
        "people": people,
        "day": str(date.fromisoformat(jobs.WRITTEN_ON) + timedelta(DAYS[language][day])),
        "at": f"{TIMES[language][at]}:00",
        "deposit": DEPOSITS[language][deposit] if paid else None,
        "place": place,
        "high_chair": chair,
    }
    ending = needs if chair else chance.choice(["", needs_none])
    return {"text": text + pays.format(deposit) * paid + ending, "expected": expected}


def make_reader():
    chance = random.Random(1)
    labels = list({one["text"]: one for one in (booking(chance) for _ in range(125))}.values())
    reader = cotejar.learn(labels[:-30], jobs.Booking, reference_date=jobs.WRITTEN_ON)
    reader.save(HERE / "bookings.reader")
    texts = [one["text"] for one in labels[-30:]] + [
        "Para media docena el lunes a las 22:00 en la terraza, RS-77, con 1.200,75 € de señal.",
        "BK-0042, twenty-five of us at the bar on 3 April at noon. High chair, please.",
        "Mesa para treinta y dos en el salón, el 1 de abril a las dos de la tarde. Reserva RS-31/B, 200 € de señal.",
        "RS-4410: 5 personas, 17-03-2026, 13:45, en la barra. Señal: ochenta euros.",
        "A dozen people next Monday at 9 am in the dining room, booking BK-9. I paid 1,250.00 dollars.",
        "Ref RS-2026-17, 14 March 2026 at quarter to eight in the evening, seven people on the terrace.",
        "We are 10, at the bar, the day after tomorrow at 6:30pm (BK-3071). No high chair.",
        "Reserva RS-5120: 4 personas a las 21:30.",
        "Die Heizung im Keller ist seit Wochen kaputt.",
    ]
    write_lines(
        HERE / "bookings.jsonl", [{"text": text, **one} for text, one in zip(texts, jobs.drafts(texts), strict=True)]
    )


def make_ledger(server):
    results = {"model": server.options}
    for name, (job, replies) in jobs.JOBS.items():
        server.script(*replies)
        results[name] = job(concurrency=1, **server.options)
    write_lines(Path("labels.jsonl"), jobs.LABELS)
    write_lines(Path("unnamed.jsonl"), [jobs.UNNAMED_LABEL])
    command("labels", "add", "labels.jsonl", "--task", "pedidos").check_returncode()
    command("labels", "add", "unnamed.jsonl", "--fields", jobs.UNNAMED_FIELDS).check_returncode()
    server.script(records(order("carpetas", 11)))
    results["from labels"] = jobs.FROM_LABELS(**server.options)

    server.script(lambda request: records(order("lápices", 12)))
    with Served(*server.args) as service:
        texts = ["Enviad 12 lápices.", "Enviad 5 pilas.", "Ayer llegaron 12 lápices."]
        job = service.submit(texts=texts, fields=FIELDS, task="almacén")
        service.ended(job)
        service.put(f"{job}/rows/1/correction", json=records(order("pilas", 5))).raise_for_status()
        service.post(f"{job}/audit", size=5).raise_for_status()
        service.put(f"{job}/audit/2/0", json={"right": False}).raise_for_status()
        results["job"] = {"route": job, "texts": texts, "csv": service.get(f"{job}/download?format=csv").text}

    with closing(sqlite3.connect("ledger.sqlite")) as ledger:
        marks = [
            f"PRAGMA {name} = {ledger.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        (HERE / "ledger.sql").write_text("\n".join([*marks, *ledger.iterdump(), ""]), "utf-8")
    (HERE / "results.json").write_text(json.dumps(results, ensure_ascii=False, indent=1) + "\n", "utf-8")


def make_workbook(server):
    for arguments, replies in jobs.APPENDS:
        server.script(lambda request, given=replies: records(next(one for one in given if one["item"] in request.last)))
        options = ("--fields", FIELDS, "-o", "orders.xlsx", "--append", "--concurrency", 1, *server.args)
        command("extract", *arguments, *options, "--ledger", "other.sqlite").check_returncode()
    shutil.copy("orders.xlsx", HERE)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ScriptedServer() as scripted:
        os.environ.update(COTEJAR_LEDGER=f"{folder}/ledger.sqlite", XDG_STATE_HOME=folder)
        make_ledger(scripted)
        make_workbook(scripted)
        make_reader()
