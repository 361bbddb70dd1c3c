"""`cotejar doctor`: which models and sandboxes can be used here."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cotejar.cli.options import JsonFlag
from cotejar.cli.terminal import print_table, report, say
from cotejar.errors import InputError, SandboxError, StorageError
from cotejar.messages import tr
from cotejar.models.embedded.weights import DEFAULT, SMALL, Builtin
from cotejar.options import DEFAULT_MODEL, ledger_path


class _State(NamedTuple):
    name: str
    usable: bool
    detail: str


def doctor(as_json: JsonFlag = False) -> None:
    """Show the state of models and sandboxes. It calls no model, and downloads and builds nothing."""
    from cotejar.sandbox.registry import BACK_ENDS
    from cotejar.util.loops import run_sync

    default = os.environ.get("COTEJAR_MODEL", "").strip() or DEFAULT_MODEL
    report({"default_model": default, "ledger": str(ledger_path())})
    tables = {"models": list(_models()), "sandboxes": [run_sync(_sandbox(name)) for name in BACK_ENDS]}
    for (key, states), heading in zip(tables.items(), ("Model", "Sandbox"), strict=True):
        report({key: [state._asdict() for state in states]})
        print_table(
            [heading, "Usable", "State"], [(name, "yes" if usable else "no", detail) for name, usable, detail in states]
        )
        say()
    say(tr("Default model: {default}\nLedger: {ledger_path}", default=default, ledger_path=ledger_path()))


def _models() -> Iterator[_State]:
    from cotejar.models.hosted.providers import PROVIDERS

    yield from map(_embedded, (DEFAULT, SMALL))
    for provider in PROVIDERS.values():
        key = next((name for name in provider.key_variables if os.environ.get(name, "").strip()), None)
        if key:
            yield _State(provider.name, True, f"{key} is set; the key was not tried.")
        elif provider.needs_key:
            yield _State(provider.name, False, f"Set {provider.key_variables[0]}.")
        else:
            yield _State(provider.name, True, "It needs no key; the server was not tried.")


def _embedded(model: Builtin) -> _State:
    from cotejar.models.embedded.weights import check_library, check_memory, converted_path, gigabytes_to_fetch

    try:
        check_library()
        check_memory(model)
        if (path := converted_path(model)).exists():
            return _State(model.name, True, f"{model.repository} is in {path.parent}.")
        missing = gigabytes_to_fetch(model)
    except (InputError, StorageError) as error:
        return _State(model.name, False, str(error))
    return _State(model.name, True, f"{model.repository} is downloaded on first use: {missing:.1f} GB to go.")


async def _sandbox(name: str) -> _State:
    from cotejar.sandbox.docker import ImageNotBuilt
    from cotejar.sandbox.registry import advice, probe

    try:
        ready = await probe(name, build=False)
    except ImageNotBuilt as error:
        return _State(name, True, str(error))
    except SandboxError as error:
        return _State(name, False, f"{error} {advice(name)}".rstrip())
    versions = ", ".join(f"{program} {version}" for program, version in ready.versions.items())
    return _State(name, True, f"{versions}. {ready.lacking or ''}".rstrip())
