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
_ASKS_FOR_CHART = re.compile(r"\b(?:charts?|plot|graphs?|histograma?|gr[aá]fic[ao]s?|diagramas?)\b", re.IGNORECASE)

_TABLE = """trips.csv: CSV, 80 rows. Columns:
- "driver": text
- "city": text
- "km": numbers
- "rate": numbers

Task: """
_LOADED = 'import pandas as pd\n{}\ndf = pd.read_csv("trips.csv")\n\n'
_PYPLOT = "import matplotlib.pyplot as plt\n"
_SOLVED = {
    "chart": [
        (
            _TABLE + "Show the total cost per city, with a chart.",
            _LOADED.format(_PYPLOT) + 'df["cost"] = df["km"] * df["rate"]\nresult = df.groupby("city")["cost"].sum()\n'
            'print(result.round(2).to_string())\nresult.plot(kind="bar")\nplt.tight_layout()\n'
            f'plt.savefig("{OUTPUT}/chart.png")',
        )
    ],
    "table": [
        (
            _TABLE + "How many trips of over 100 km were in Lima?",
            _LOADED.format("") + 'rows = df[(df["km"] > 100) & (df["city"] == "Lima")]\nprint(len(rows))',
        ),
        (
            _TABLE + "How many more km did Ana drive than Luis?",
            _LOADED.format("")
            + 'ana = df[df["driver"] == "Ana"]["km"].sum()\nluis = df[df["driver"] == "Luis"]["km"].sum()\nprint(ana - luis)',
        ),
    ],
    "json": [
        (
            "boxes.json: JSON, a list of 9 items. Its start:\n[[2, 3], [4, 1], …]\n\n"
            "Task: Each item holds a width and a height. Print their areas as JSON.",
            'import json\n\ndata = json.load(open("boxes.json", encoding="utf-8"))\n\n'
            "def area(width, height):\n    return width * height\n\nprint(json.dumps([area(*item) for item in data]))",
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
    imports = "import json\n" * ("json" in kinds) + ("import pandas as pd\n" + _PYPLOT * draws) * ("table" in kinds)
    loading = "\n".join(line for profile in profiles for line in profile.loading)
    if max_output_tokens == DEFAULT_MAX_OUTPUT_TOKENS:
        max_output_tokens = _MOST_TOKENS + (len(task.initial.code) // 2 if task.initial else 0)
    prefill = f"```{TAGS[language]}\n" + (f"{imports}\n{loading}\n\n" if kinds else "")
    return Request((*messages, Message("user", described)), max_output_tokens, prefill=prefill, end_after="\n```")


def _language(task: Task) -> Language:
    wanted = "node" if _ASKS_FOR_NODE.search(task.instructions) else task.initial.language if task.initial else "python"
    return wanted if wanted in task.languages else task.languages[0]
