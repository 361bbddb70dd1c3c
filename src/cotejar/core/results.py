"""A job's result as `--json` prints it."""

import json
from dataclasses import asdict
from typing import Any


def result_as_json(result: Any) -> dict[str, Any]:
    """A dataclass as plain JSON values, with the fields of its `usage` beside its own."""
    values = asdict(result)
    usage = values.pop("usage")
    return dict(json.loads(json.dumps(values | usage, default=str)))
