import subprocess
import sys

import pytest

import cotejar
from tests.support.embedded import SMALL
from tests.support.planning import example, phase_of, planner
from tests.support.scripted import Fault, Say

MISSION, CONSTRAINTS = example("villains")
SEVEN = {"steps": [f"Do thing {letter}" for letter in "abcdefg"]}


def asked(server, phase):
    return [request.last for request in server.requests if phase_of(request) == phase]


def test_seven_steps_take_nine_calls_that_all_carry_the_mission(server):
    server.script(planner(steps=SEVEN, analysis=lambda request: Say(f"On {request.last[-1]}\n---\nmore", delay=0.2)))
    seen = []
    result = cotejar.plan(MISSION, check=False, on_call=seen.append, **server.options)
    assert (result.usage.calls, result.flow.calls, result.verdict) == (9, 9, "unchecked")
    assert all(MISSION.strip() in request.last for request in server.requests)
    assert server.most_in_flight > 1
    findings = asked(server, "synthesis")[0].split("\n---\n")
    assert [f"On {letter}" in finding for letter, finding in zip("abcdefg", findings, strict=True)] == [True] * 7
    assert [entry.phase for entry in seen] == ["steps", *["analysis"] * 7, "synthesis"]
    assert tuple(seen) == result.trace


def test_a_step_gets_the_findings_that_it_depends_on(server):
    server.script(planner(steps={"steps": [{"step": "a", "after": [3]}, "b", {"step": "c", "after": []}]}))
    cotejar.plan(MISSION, check=False, **server.options)
    [first] = [prompt for prompt in asked(server, "analysis") if prompt.endswith("Step 1: a")]
    assert ("Finding 3." in first, "Finding 2." in first) == (True, False)


@pytest.mark.parametrize(
    "steps", [SEVEN, {"steps": ["a"]}, "No.", {"steps": [{"step": "a", "after": [2]}, {"step": "b", "after": [1]}]}]
)
def test_unusable_steps_are_asked_for_once_more_and_never_cut_down(server, steps):
    server.script(planner(steps=steps))
    result = cotejar.plan(MISSION, constraints=CONSTRAINTS, max_steps=5, **server.options)
    assert (result.usage.calls, result.steps, result.final_plan, result.verdict) == (2, (), None, "infeasible")
    assert "no steps" in result.error


@pytest.mark.parametrize(("reply", "said"), [("", "(no reply)"), ('```json\n{"steps": ["a", "b"\n```', "```json")])
def test_an_unusable_reply_is_sent_back_with_its_fault(server, reply, said):
    server.script(reply, planner())
    result = cotejar.plan(MISSION, check=False, **server.options)
    (_, sent_back), (_, feedback) = server.requests[1].messages[-2:]
    assert (sent_back.startswith(said), "not JSON" in feedback, len(result.steps)) == (True, True, 2)


def test_without_the_check_the_solver_need_not_be_installed():
    script = "import sys, cotejar; sys.modules['ortools'] = None; print(cotejar.plan('Go.', check=False, max_calls=0))"
    assert "--max-calls" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("reply", [Say("No.", stop="refusal"), Say(""), Say("Half a th", stop="length")])
def test_a_failed_step_is_told_to_the_synthesis_and_the_user(server, reply):
    server.script(planner(analysis=lambda request: reply if "Step 2" in request.last else "Fine."))
    result = cotejar.plan(MISSION, check=False, **server.options)
    assert "Step 2: Share them out" in asked(server, "synthesis")[0]
    assert result.findings[1].error in asked(server, "synthesis")[0]
    assert "step 2 is incomplete" in result.warnings[0]


def test_a_budget_keeps_the_findings_and_a_rerun_goes_on(server):
    server.script(planner(steps=SEVEN))
    stopped = cotejar.plan(MISSION, constraints=CONSTRAINTS, max_calls=4, **server.options)
    assert (len(stopped.findings), stopped.final_plan, stopped.verdict) == (3, None, "infeasible")
    assert "--max-calls" in stopped.error
    assert [cotejar.plan(MISSION, constraints=CONSTRAINTS, **server.options).usage.calls for _ in range(2)] == [5, 0]


def test_a_step_that_got_no_answer_stops_the_run_before_the_synthesis(server):
    server.script(planner(analysis=lambda request: Fault(400) if "Step 1" in request.last else "Fine."))
    result = cotejar.plan(MISSION, check=False, **server.options)
    assert result.error
    assert ([finding.text for finding in result.findings], asked(server, "synthesis")) == (["Fine."], [])


def test_compare_adds_one_call_after_the_flow(server):
    server.script(planner())
    result = cotejar.plan(MISSION, constraints=CONSTRAINTS, compare=True, **server.options)
    assert (result.flow.calls, result.one_shot.calls, result.usage.calls) == (4, 1, 5)
    assert (result.one_shot.text, phase_of(server.requests[-1])) == ("Just do it.", "one_shot")
    assert result.flow.input_tokens + result.one_shot.input_tokens == result.usage.input_tokens
    assert result.one_shot.disagreements


def test_personal_data_is_masked_and_restored(server):
    server.script(planner(analysis="Write to [EMAIL_X1].", synthesis=lambda request: request.last))
    result = cotejar.plan("Invite ana@example.org.", check=False, **server.options)
    assert not any("example.org" in request.prompt for request in server.requests)
    assert result.findings[0].text == "Write to ana@example.org."
    assert "Write to ana@example.org." in result.final_plan


@pytest.mark.parametrize(
    ("mission", "options"),
    [(" ", {}), ("a" * 50_000, {}), ("a", {"max_steps": 1}), ("a", {"constraints": CONSTRAINTS, "check": False})],
    ids=["empty", "long", "steps", "both"],
)
def test_bad_input_is_refused_before_any_call(server, mission, options):
    with pytest.raises(cotejar.InputError):
        cotejar.plan(mission, **options, **server.options)
    assert not server.requests


@pytest.mark.embedded
def test_the_embedded_model_gets_through_the_flow():
    result = cotejar.plan(MISSION, constraints=CONSTRAINTS, model=SMALL, max_steps=2, max_output_tokens=24)
    assert (result.error, result.verdict, len(result.findings)) == (None, "infeasible", 2)
    assert result.final_plan


def test_a_gap_names_its_own_step_among_steps_that_read_the_same(server):
    def analysis(request):
        return "" if "Step 2:" in request.last else "Fine."

    server.script(planner(steps={"steps": ["Count", "Count"]}, analysis=analysis))
    result = cotejar.plan(MISSION, check=False, **server.options)
    assert result.warnings == ("The analysis of step 2 is incomplete: the reply was empty.",)


def test_a_step_does_not_wait_for_a_guess_between_steps_that_read_the_same(server):
    by_text, by_number = (["Count", "Count", {"step": "Share", "after": [earlier]}] for earlier in ("Count", 1))
    lists = iter((by_text, by_number))
    server.script(planner(steps=lambda _: {"steps": next(lists)}))
    cotejar.plan(MISSION, check=False, **server.options)
    [last] = [prompt for prompt in asked(server, "analysis") if prompt.endswith("Step 3: Share")]
    assert ("Finding 1." in last, "Finding 2." in last) == (True, False)
