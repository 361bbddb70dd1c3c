"""The planner on meeting problems, and on a variant of each in which one more engagement takes its last free slots.

    python benchmarks/plan.py DATA               # the solver, on constraints that this script reads from the text
    python benchmarks/plan.py DATA --way flow    # a model, on the text alone; or one-shot, or solver
    python benchmarks/plan.py benchmarks/meetings.jsonl --way solver    # other wordings; model-labelled
    python benchmarks/plan.py benchmarks/missions.jsonl --way solver    # other trades; model-labelled
    python benchmarks/plan.py benchmarks/missions_apart.jsonl --way solver    # more of those
    python benchmarks/plan.py benchmarks/missions_unseen.jsonl --way solver    # chattier wordings

DATA holds `plan/natural_plan_calendar/cases.jsonl`.
"""

import argparse
import asyncio
import json
import random
import re
import time
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from cotejar import ModelError
from cotejar.planner.constraints import read_problem
from cotejar.planner.flow import MAX_STEPS, Flow, says_it_cannot_be_done
from cotejar.planner.reading.verdict import verify_mission
from cotejar.planner.solver import Search
from cotejar.planner.verification import Verification
from cotejar.run import open_run

DAY, TIME = r"(?:Mon|Tues|Wednes|Thurs|Fri)day", r"\d\d?:\d\d"
OPENING = re.compile(
    rf"meeting for (.+?) for (half an|one) hour between the work hours of ({TIME}) to ({TIME}) on (.+?)\."
)
WISH = re.compile(
    rf"(\w+) (?:can not|do not want to|would rather not|would like to avoid more) meet\w* "
    rf"on ({DAY})(?: (before|after) ({TIME}))?"
)


def constraints_of(mission):
    names, length, opens, closes, days = OPENING.search(mission).groups()
    busy = {name: [] for name in re.split(", | and ", names)}
    for name, line in re.findall(rf"^(\w+) (.* during {TIME}.*)", mission, re.MULTILINE):
        for day, times in re.findall(rf"({DAY}) during ((?:{TIME} to {TIME}(?:, )?)+)", line):
            busy[name] += [f"{day} {span}" for span in re.findall(f"{TIME} to {TIME}", times)]
    for name, day, side, time_ in WISH.findall(mission):
        busy[name].append({"day": day} | ({{"before": "to", "after": "from"}[side]: time_} if side else {}))
    return {
        "resources": [{"name": name, "busy": spans} for name, spans in busy.items()],
        "tasks": [{"name": "meeting", "participants": list(busy), "hours": 1 if length == "one" else 0.5}],
        "windows": [f"{day} {opens} to {closes}" for day in re.findall(DAY, days)],
    }


def variants(case):
    """The mission with its valid slots, and a mission with none: its first participant is busy in all of them."""
    if "verdict" in case:
        yield case["mission"], {case["verdict"]} - {"infeasible"}
        return
    if "expected" not in case:
        yield case["mission"], {case.get("earliest", case.get("ends"))} - {None}
        return
    mission, slots = case["mission"], case["expected"]["valid_slots"]
    yield mission, {f"{slot['day']} {slot['start']}" for slot in slots}
    name, _, _, closes, days = OPENING.search(mission).groups()
    # Where the earliest slot is asked for, later ones are free but not listed.
    starts = {
        day: min((one["start"] for one in slots if one["day"] == day), default=None) for day in re.findall(DAY, days)
    }
    taken = ", ".join(f"{day} during {start or '9:00'} to {closes}" for day, start in starts.items())
    yield mission.replace("; \n", f"; \n{re.split(', | and ', name)[0]} is also busy on {taken}; \n", 1), set()


def judged(answer, valid):
    """`answer` is a slot's start, "infeasible", or None for no answer."""
    return "unchecked" if answer is None else "right" if answer in (valid or {"infeasible"}) else "wrong"


def answer_in_prose(text, mission):
    """A denial, or else the last span of the meeting's length, on the last day named before it."""
    if says_it_cannot_be_done(text):
        return "infeasible"
    length = 60 if OPENING.search(mission)[2] == "one" else 30
    for span in reversed(list(re.finditer(r"(\d\d?):(\d\d)\s*(?:[AP]M)?\s*(?:to|-|–|and)\s*(\d\d?):(\d\d)", text))):
        start, end = (60 * (int(span[at]) + 12 * (int(span[at]) < 8)) + int(span[at + 1]) for at in (1, 3))
        if end - start == length:
            day = (re.findall(DAY, text[: span.end() + 20]) or re.findall(DAY, mission)[:1])[-1]
            return f"{day} {start // 60:02}:{start % 60:02}"
    return None


async def from_constraints(run, mission):
    problem = read_problem(constraints_of(mission))
    solution = Search(problem, 30).solution()
    if solution.conflict:
        return "infeasible"
    return problem.clock.value(solution.schedule["meeting"].start) if solution.schedule else None


async def one_shot(run, mission):
    text, _ = await Flow(run.model, mission, mask=True).answer_directly()
    return answer_in_prose(text, mission)


async def flow(run, mission):
    calls = Flow(run.model, mission, mask=True)
    try:
        await calls.split(MAX_STEPS)
    except ModelError:
        return None
    await calls.analyse()
    text, _ = await calls.synthesise(Verification().for_the_synthesis())
    return answer_in_prose(text, mission)


async def with_solver(run, mission, *, judged_by="earliest"):
    """The verdict and the slot of `cotejar plan`, which rest on the extraction alone and not on the flow's prose."""
    checked = await verify_mission(run.model, mission, mask=True, seconds=30)
    if checked.verdict == "unchecked":
        print("   ", checked.reason)
        return None
    if not checked.schedule or judged_by == "verdict":
        return checked.verdict
    return max(row.end for row in checked.schedule) if judged_by == "ends" else checked.schedule[0].start


WAYS = {"constraints": from_constraints, "one-shot": one_shot, "flow": flow, "solver": with_solver}


async def measure(ways, cases, options):
    totals = {way: defaultdict(Counter) for way in ways}
    # One run, so that the embedded model reads what the prompts share once.
    async with open_run("plan", options) as run:
        for case in cases:
            for way, (mission, valid) in product(ways, variants(case)):
                began, kind = time.perf_counter(), "feasible" if valid else "infeasible"
                label = next(({"judged_by": key} for key in ("ends", "verdict") if key in case), {})
                answer = await WAYS[way](run, mission.strip(), **label)
                totals[way][kind][judged(answer, valid)] += 1
                took = f"{time.perf_counter() - began:.1f} s"
                print(case["id"], way, kind, answer, judged(answer, valid), took, flush=True)
    print(json.dumps(totals), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--way", choices=WAYS, nargs="+", default=["constraints"])
    parser.add_argument("--problems", type=int, metavar="N", help="the first N of a seeded shuffle")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="without the first N of those")
    parser.add_argument("--model", default="local")
    parser.add_argument("--ledger", help="lets a run that was stopped go on")
    arguments = parser.parse_args()
    path = arguments.data if arguments.data.is_file() else arguments.data / "plan/natural_plan_calendar/cases.jsonl"
    lines = path.read_text("utf-8").splitlines()
    shuffled = random.Random(0).sample([json.loads(line) for line in lines], len(lines))
    cases = shuffled[arguments.skip : arguments.problems]
    with TemporaryDirectory() as scratch:
        options = {"model": arguments.model, "ledger": arguments.ledger or f"{scratch}/ledger"}
        asyncio.run(measure(arguments.way, cases, options))


if __name__ == "__main__":
    main()
