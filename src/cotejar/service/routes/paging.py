"""The numbers that routes take in their address."""

from typing import Annotated

from fastapi import Path, Query

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**12)]
Position = Annotated[int, Path(ge=0, le=10**12)]
