"""llama.cpp's C interface, which the Python binding's library exports."""

import ctypes
from functools import cache


@cache
def library() -> ctypes.CDLL:
    from xllamacpp import xllamacpp

    return ctypes.CDLL(xllamacpp.__file__)
