"""System programs that some tests need."""

import os
import shutil

import pytest


def require_program(name):
    """The program's path. Without it the test skips, or fails under CI."""
    if path := shutil.which(name):
        return path
    return lacking(f"{name} is not on PATH")


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)
