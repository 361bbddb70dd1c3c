"""See `sync`."""

from cotejar.engine.sync import SideLoop as SideLoop
from cotejar.engine.sync import on_loop as on_loop
