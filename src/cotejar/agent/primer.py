"""The embedded model is too small to follow rules, so it is shown a solved task, and its program is begun for it."""

import re
from collections.abc import Sequence

from cotejar.agent.profile.told import Profile
from cotejar.agent.replies import TAGS
from cotejar.agent.task import Task
from cotejar.core.model import Message, Request
from cotejar.engine.options import DEFAULT_MAX_OUTPUT_TOKENS
from cotejar.sandbox.contract import OUTPUT, Language

# Past this it is repeating itself, at a few tokens a second.
_MOST_TOKENS = 400
_ROLE = f"You write short, correct programs. A program prints its answer, and saves any file in {OUTPUT}."
_ASKS_FOR_NODE = re.compile(r"\b(?:node\.?js|(?:in|en|with|con) node|javascript)\b", re.IGNORECASE)
_ASKS_FOR_MONEY = re.compile(
    r"\b(?:revenue|income|turnover|spen[dt]|cost|total sales|ingres|factur|importe|gast|recaud|ventas totales)",
    re.IGNORECASE,
)
_ASKS_FOR_CHART = re.compile(r"\b(?:charts?|plot|graphs?|histograma?|gr[aá]fic[ao]s?|diagramas?)\b", re.IGNORECASE)

_PANDAS, _PYPLOT, _JSON = "import pandas as pd\n", "import matplotlib.pyplot as plt\n", "import json\n"
# Without it the model goes on converting columns.
_READY = "\n\n# The data is ready. Now the task:\n"
_DRAW = f'print(result.to_string())\nresult.plot(kind="bar")\nplt.tight_layout()\nplt.savefig("{OUTPUT}/chart.png")'
_TRIPS = 'trips.csv: CSV. Columns:\n- "driver": text\n- "city": text\n- "km": numbers\n- "rate": numbers\n\nTask: '
_READ_TRIPS = '\ndf = pd.read_csv("trips.csv")' + _READY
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
    ],
    "json": [
        (
            'names.json: JSON, a list of 9 items, each a list of 1. Its start:\n[["Ana Gil"], …]\n\n'
            "Task: Write a function that gives a name's initials, and print them for every item, as JSON.",
            f'{_JSON}\ndata = json.load(open("names.json", encoding="utf-8")){_READY}'
            'def initials(name):\n    return "".join(word[0] for word in name.split())\n\n'
            "print(json.dumps([initials(*item) for item in data]))",
        )
    ],
}


def embedded_request(task: Task, described: str, profiles: Sequence[Profile], max_output_tokens: int) -> Request:
    language = _language(task)
    kinds = (
        {profile.kind for profile in profiles if profile.loading}
        if language == "python" and not task.initial
        else set()
    )
    draws = bool(_ASKS_FOR_CHART.search(task.instructions))
    solved = _SOLVED["chart" if draws else "table"] if "table" in kinds else _SOLVED["json"] if kinds else []
    messages = [Message("system", _ROLE)]
    for asked, program in solved:
        messages += [Message("user", asked), Message("assistant", f"```python\n{program}\n```")]
    imports = _JSON * ("json" in kinds) + (_PANDAS + _PYPLOT * draws) * ("table" in kinds)
    counts_money = bool(_ASKS_FOR_MONEY.search(task.instructions))
    loading = "\n".join(line for profile in profiles for line in profile.loading + profile.amounts * counts_money)
    if max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS:
        max_output_tokens = _MOST_TOKENS + (len(task.initial.code) // 2 if task.initial else 0)
    prefill = f"```{TAGS[language]}\n" + (f"{imports}\n{loading}{_READY}" if kinds else "")
    return Request((*messages, Message("user", described)), max_output_tokens, prefill=prefill, end_after="\n```")


def _language(task: Task) -> Language:
    wanted = "node" if _ASKS_FOR_NODE.search(task.instructions) else task.initial.language if task.initial else "python"
    return wanted if wanted in task.languages else task.languages[0]
