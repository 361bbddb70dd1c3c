"""Joining a Ray cluster, or starting one on this machine that talks to nobody."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray

from cotejar.core.errors import CotejarError


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    # The workers' output may quote a text.
    quiet = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    try:
        if address == "local":
            with private_cluster():
                ray.init(address, include_dashboard=False, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise CotejarError(f"Ray can't be used at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def private_cluster() -> Iterator[None]:
    """Nodes that are started in this block listen on loopback and report nothing."""
    from ray._private import node, ray_constants

    with ExitStack() as patches:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
        patches.enter_context(patch.dict(os.environ, settings))
        patches.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # With no dashboard it only serves usage reports, and it asks the cloud's metadata service even if they are off.
        patches.enter_context(patch.object(node.Node, "start_api_server", lambda *_, **__: None))
        yield
