"""Checked results from language models.

The names in `__init__.pyi` are the public interface; every module below this one is private. They load on first use,
so that `cotejar --help` and `check_json` do not wait for a provider's client.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
