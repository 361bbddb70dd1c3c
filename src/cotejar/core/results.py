"""A job's result as `--json` prints it."""

import json
from dataclasses import asdict
from typing import Any

from cotejar.core.phrases import revived, stored


def result_as_json(result: Any) -> dict[str, Any]:
    """A dataclass as plain JSON values, with the fields of its `usage` beside its own."""
    values = asdict(result)
    usage = values.pop("usage")
    return dict(json.loads(json.dumps(stored(values | usage), default=str), object_hook=revived))
