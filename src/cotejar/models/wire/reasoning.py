"""Levels of thinking, in OpenAI's words. Each protocol translates them."""

import re

PROVIDERS_OWN = "default"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", PROVIDERS_OWN)
# What to ask of a model that refuses a level. After these, it is asked for none in particular.
NEXT_BEST = {"none": "minimal", "minimal": "low", "max": "xhigh", "xhigh": "high"}

_THINKS_UNASKED = re.compile(
    r"gpt-[5-9]|claude-[a-z]+-[5-9]|gemini-(2\.5|[3-9])|qwen-?3|deepseek-r|gemma-?4|magistral", re.IGNORECASE
)
_CANNOT_STOP = re.compile(r"gpt-oss|\bo[1-9](-|$)", re.IGNORECASE)


def least_effort(model: str) -> str | None:
    """For the families that are known to think unless they are told not to."""
    if _CANNOT_STOP.search(model):
        return "low"
    return "none" if _THINKS_UNASKED.search(model) else None
