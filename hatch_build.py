"""Lets pip install on Alpine, which no environment marker can tell from any other Linux."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement
from packaging.tags import platform_tags

# They have no wheels there. What needs them says so when it is used.
NOT_ON_MUSL = ("onnx", "onnxruntime", "xllamacpp")


class LeaveOutWhatMuslLacks(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if any(tag.startswith("musllinux") for tag in platform_tags()):
            wanted = self.metadata.core.dependencies
            wanted[:] = [line for line in wanted if Requirement(line).name not in NOT_ON_MUSL]
