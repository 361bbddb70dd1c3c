"""The embedded model is too small to follow rules, so it is shown a solved task, and its program is begun for it."""

import re
from collections.abc import Sequence

from cotejar.agent.cells import NAMED
from cotejar.agent.profile import Profile
from cotejar.agent.replies import TAGS
from cotejar.agent.task import Task
from cotejar.core.model import DEFAULT_MAX_OUTPUT_TOKENS, Message, Request
from cotejar.sandbox.contract import OUTPUT, Language

# Past this it is repeating itself, at a few tokens a second.
_MOST_TOKENS = 400
_ROLE = f"You write short, correct programs. A program prints its answer, and saves any file in {OUTPUT}."
_ASKS_FOR_NODE = re.compile(r"\b(?:node\.?js|(?:in|en|with|con) node|javascript)\b", re.IGNORECASE)
_ASKS_FOR_CHART = re.compile(r"\b(?:charts?|plot|graphs?|histograma?|gr[aá]fic[ao]s?|diagramas?)\b", re.IGNORECASE)

_PANDAS, _PYPLOT, _JSON = "import pandas as pd\n", "import matplotlib.pyplot as plt\n", "import json\n"
# Without it the model goes on converting columns.
_READY = "\n\n# The data is ready. Now the task:\n"
_DRAW = f'print(result.to_string())\nresult.plot(kind="bar")\nplt.tight_layout()\nplt.savefig("{OUTPUT}/chart.png")'
_TRIPS = 'trips.csv: CSV. Columns:\n- "driver": text\n- "city": text\n- "km": numbers\n- "rate": numbers\n\nTask: '
_READ_TRIPS = '\ndf = pd.read_csv("trips.csv")' + _READY
_READ_JSON = _JSON + '\ndata = json.load(open("{}.json", encoding="utf-8"))' + _READY
_PAIRS = (
    "pairs.json: JSON, a list of 7 items, each a list of 2. Its start:\n[[[4, 9], 5], …]\n\n"
    "Task: Write a function that counts the numbers above a limit, and print that for every item, as JSON."
)
_SCORES = (
    "scores.json: JSON, a list of 5 items, each a list of 1. Its start:\n[[[7, 2, 9]], …]\n\n"
    "Task: Write a function spread(scores) that gives the highest score less the lowest. Each item is the list of "
    "arguments for one call. Print the results as JSON."
)
# In a comprehension the call comes before its item is named, and the model leaves out the star.
_CALL_EACH = "\n\nresults = []\nfor args in data:\n    results.append({}(*args))\nprint(json.dumps(results))"
_SOLVED = {
    "chart": [
        (
            _TRIPS + "Show the total km per driver, with a chart.",
            f'{_PANDAS}{_PYPLOT}{_READ_TRIPS}result = df.groupby("driver")["km"].sum().round(2)\n{_DRAW}',
        ),
        (
            'obras.csv: CSV. Columns:\n- "día": dates\n- "zona": text\n- "horas": numbers\n- "tarifa": numbers\n\n'
            "Task: Gasto por zona, en una tabla y un gráfico.",
            f'{_PANDAS}{_PYPLOT}\ndf = pd.read_csv("obras.csv")\ndf["total"] = df["horas"] * df["tarifa"]{_READY}'
            f'result = df.groupby("zona")["total"].sum().round(2)\n{_DRAW}',
        ),
    ],
    "table": [
        (
            _TRIPS + "How many trips of over 100 km were in Lima?",
            f'{_PANDAS}{_READ_TRIPS}rows = df[(df["km"] > 100) & (df["city"] == "Lima")]\nprint(len(rows))',
        ),
        (
            _TRIPS + "How many more km did Ana drive than Luis?",
            f'{_PANDAS}{_READ_TRIPS}ana = df[df["driver"] == "Ana"]["km"].sum()\n'
            'luis = df[df["driver"] == "Luis"]["km"].sum()\nprint(ana - luis)',
        ),
        (_TRIPS + "¿Cuántos viajes hay de Eva?", f'{_PANDAS}{_READ_TRIPS}print(len(df[df["driver"] == "Eva"]))'),
        (
            _TRIPS.replace("Task:", f'{NAMED}\n- "driver": "Eva Gil*", "Luis (cover)"\n\nTask:')
            + "what is the difference in km between eva gil and luis?",
            f'{_PANDAS}{_READ_TRIPS}eva = df[df["driver"] == "Eva Gil*"]["km"].sum()\n'
            'luis = df[df["driver"] == "Luis (cover)"]["km"].sum()\nprint(abs(eva - luis))',
        ),
        (_TRIPS + "How many trips have no city?", f'{_PANDAS}{_READ_TRIPS}print(df["city"].isna().sum())'),
    ],
    "json": [
        (
            _PAIRS,
            _READ_JSON.format("pairs")
            + "def count_above(numbers, limit):\n    return sum(number > limit for number in numbers)"
            + _CALL_EACH.format("count_above"),
        ),
        (
            _SCORES,
            _READ_JSON.format("scores")
            + "def spread(scores):\n    return max(scores) - min(scores)"
            + _CALL_EACH.format("spread"),
        ),
    ],
}
# The other manner: a line of thought, and then plain loops.
_ROWS = 'rows = df.to_dict("records")\n'
_PLAN = {"python": "# Plan:", "node": "// Plan:"}
_PLANNED = {
    "chart": [
        (
            _TRIPS + "Show what was charged per city, with a chart.",
            f"{_PANDAS}{_PYPLOT}{_READ_TRIPS}{_ROWS}"
            "# Plan: a trip is charged its km times its rate; add that by city.\ntotals = {}\nfor row in rows:\n"
            '    totals[row["city"]] = totals.get(row["city"], 0) + row["km"] * row["rate"]\n'
            f"result = pd.Series(totals).sort_index().round(2)\n{_DRAW}",
        )
    ],
    "table": [
        (
            _TRIPS + "How many more trips did Ana make in Lima than in Quito?",
            f"{_PANDAS}{_READ_TRIPS}{_ROWS}# Plan: take Ana's rows, count those of each city, and subtract.\n"
            'cities = [str(row["city"]).lower() for row in rows if "ana" in str(row["driver"]).lower()]\n'
            'print(sum("lima" in city for city in cities) - sum("quito" in city for city in cities))',
        ),
        (
            _TRIPS.replace("Task:", f'{NAMED}\n- "city": "La Paz (BO)"\n\nTask:')
            + "what's the difference between the km to la paz and those of trips with no city?",
            f"{_PANDAS}{_READ_TRIPS}{_ROWS}# Plan: add the km of each, and take the smaller from the larger.\n"
            'paz = sum(row["km"] for row in rows if row["city"] == "La Paz (BO)")\n'
            'blank = sum(row["km"] for row in rows if pd.isna(row["city"]))\nprint(abs(paz - blank))',
        ),
    ],
    "json": [
        (
            _PAIRS,
            _READ_JSON.format("pairs") + "# Plan: go through the numbers; one that equals the limit is not above it.\n"
            "def count_above(numbers, limit):\n    count = 0\n    for number in numbers:\n        if number > limit:\n"
            "            count += 1\n    return count" + _CALL_EACH.format("count_above"),
        ),
        (
            _SCORES,
            _READ_JSON.format("scores") + "# Plan: put the scores in order, and take the first from the last.\n"
            "def spread(scores):\n    ordered = sorted(scores)\n    return ordered[-1] - ordered[0]"
            + _CALL_EACH.format("spread"),
        ),
    ],
}


def embedded_request(
    task: Task, described: str, profiles: Sequence[Profile], max_output_tokens: int, writer: int
) -> Request:
    """Writers take turns between the two manners."""
    language = _language(task)
    kinds = (
        {profile.kind for profile in profiles if profile.loading}
        if language == "python" and not task.initial
        else set()
    )
    draws = bool(_ASKS_FOR_CHART.search(task.instructions))
    plans = writer % 2 == 1
    kind = ("chart" if draws else "table") if "table" in kinds else "json" if kinds else ""
    solved = (_PLANNED if plans else _SOLVED).get(kind, [])
    messages = [Message("system", _ROLE)]
    for asked, program in solved:
        messages += [Message("user", asked), Message("assistant", f"```python\n{program}\n```")]
    imports = _JSON * ("json" in kinds) + (_PANDAS + _PYPLOT * draws) * ("table" in kinds)
    loading = "\n".join(line for profile in profiles for line in profile.loading)
    if max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS:
        max_output_tokens = _MOST_TOKENS + (len(task.initial.code) // 2 if task.initial else 0)
    prefill = f"```{TAGS[language]}\n" + (f"{imports}\n{loading}{_READY}" if kinds else "")
    if plans:
        prefill += _ROWS * (kind in ("chart", "table") and "\ndf = " in prefill) + _PLAN[language]
    return Request((*messages, Message("user", described)), max_output_tokens, prefill=prefill, end_after="\n```")


def _language(task: Task) -> Language:
    wanted = "node" if _ASKS_FOR_NODE.search(task.instructions) else task.initial.language if task.initial else "python"
    return wanted if wanted in task.languages else task.languages[0]
