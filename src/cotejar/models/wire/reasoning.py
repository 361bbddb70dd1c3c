"""Levels of thinking, in OpenAI's words. Each protocol translates them."""

import re

PROVIDERS_OWN = "default"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", PROVIDERS_OWN)
# What to ask of a model that refuses a level. After these, it is asked for none in particular.
NEXT_BEST = {"none": "minimal", "minimal": "low", "max": "xhigh", "xhigh": "high"}

# The families that think unless they are told not to, by the least that each takes. The first that matches holds.
_LEAST = {
    "low": r"gpt-oss|\bo[1-9](-|$)|gpt-6.*-astra|gpt-6\.\d-sol|claude-(fable|mythos|opus-5[-.][5-9]|sonnet-5[-.][6-9])",
    "minimal": r"gemini-(2\.5-pro|[3-9])|claude-sonnet-5[-.]5",
    "none": r"gpt-[5-9]|claude-[a-z]+-[5-9]|gemini-2\.5|qwen-?3|deepseek-r|gemma-?4|magistral",
}


def least_effort(model: str) -> str | None:
    """A first guess, which saves refused requests. What the server says decides."""
    return next((effort for effort, names in _LEAST.items() if re.search(names, model, re.IGNORECASE)), None)
