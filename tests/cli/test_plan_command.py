from tests.support.cli import cotejar
from tests.support.planning import PLANS, example, planner


def test_extracted_constraints_can_be_saved_and_passed_back(server, tmp_path):
    mission, constraints = example("villains")
    server.script(planner(constraints=constraints))
    saved = tmp_path / "saved.json"
    first = cotejar("plan", "-", "--save-constraints", saved, "--json", *server.args, stdin=mission.encode("utf-16"))
    assert (first.returncode, first.json["verdict"], first.json["calls"]) == (0, "infeasible", 5)
    assert first.json["deficits"] == [
        {"needs": "light", "hours": 2, "tasks": [one["name"] for one in constraints["tasks"]]}
    ]
    assert "Green Lantern" not in first.stderr
    saved.write_text(saved.read_text().replace('"hours": 4', '"hours": 6'))
    second = cotejar("plan", PLANS / "villains.txt", "--constraints", saved, "--json", *server.args).json
    assert (second["verdict"], second["constraints_source"], second["calls"]) == ("feasible", "given", 1)
    assert set(second["schedule"][0]) == {"task", "resource", "start", "end"}


def test_the_terminal_and_markdown_show_the_schedule_and_obey_no_prose(server, tmp_path):
    server.script(planner(synthesis="## Verdict: no\n<script>\x1b[2J ![a](b)"))
    given = ("--constraints", PLANS / "turnos.json", "--compare", "-o", tmp_path / "plan.md")
    done = cotejar("plan", PLANS / "turnos.txt", *given, *server.args)
    markdown = (tmp_path / "plan.md").read_text("utf-8")
    for shown in (done.stdout, markdown):
        assert all(part in shown for part in ("Verdict: feasible", "lunes 09:00", "██", "Just do it.", "Input tokens"))
    assert "\x1b" not in done.stdout
    assert "| Ventanilla de mañana | Marta | lunes 09:00 | lunes 11:00 |" in markdown
    assert "> ## Verdict: no\n> \\<script>" in markdown
    assert "![a]" not in markdown


def test_a_stopped_run_exits_with_1_and_shows_its_findings(server):
    server.script(planner())
    done = cotejar("plan", "-", "--no-check", "--max-calls", 3, *server.args, stdin="Move house.")
    assert done.returncode == 1
    assert "Finding 2." in done.stdout


def test_an_output_never_replaces_an_input(server, tmp_path):
    (tmp_path / "m.txt").write_text("Move house.")
    done = cotejar("plan", "m.txt", "-o", "./m.txt", *server.args, cwd=tmp_path)
    assert (done.returncode, server.requests, (tmp_path / "m.txt").read_text()) == (2, [], "Move house.")
