"""`cotejar doctor`: which models and sandboxes can be used here."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cotejar.cli.parser import Json
from cotejar.cli.terminal import print_table, report, say
from cotejar.errors import InputError, SandboxError, StorageError
from cotejar.messages import joined, tr
from cotejar.models.embedded.weights import DEFAULT, SMALL, Builtin
from cotejar.options import default_model, ledger_path


class _State(NamedTuple):
    name: str
    usable: bool
    detail: str


def doctor(as_json: Json) -> None:
    from cotejar.sandbox.registry import BACK_ENDS
    from cotejar.util.loops import run_sync

    report({"default_model": default_model(), "ledger": str(ledger_path())})
    for key, heading, states in (
        ("models", tr("Model"), list(_models())),
        ("sandboxes", tr("Sandbox"), [run_sync(_sandbox(name)) for name in BACK_ENDS]),
    ):
        report({key: [state._asdict() for state in states]})
        rows = [(name, tr("yes") if usable else tr("no"), detail) for name, usable, detail in states]
        print_table([heading, tr("Usable"), tr("State")], rows)
    say(tr("Default model: {model}\nLedger: {path}", model=default_model(), path=ledger_path()))


def _models() -> Iterator[_State]:
    from cotejar.models.hosted.providers import PROVIDERS

    yield from map(_embedded, (DEFAULT, SMALL))
    for provider in PROVIDERS.values():
        key = next((name for name in provider.key_variables if os.environ.get(name, "").strip()), None)
        if key:
            yield _State(provider.name, True, tr("{variable} is set; the key was not tried.", variable=key))
        elif provider.needs_key:
            yield _State(provider.name, False, tr("Set {variable}.", variable=provider.key_variables[0]))
        else:
            yield _State(provider.name, True, tr("It needs no key; the server was not tried."))


def _embedded(model: Builtin) -> _State:
    from cotejar.models.embedded.weights import check_library, check_memory, converted_path, gigabytes_to_fetch

    try:
        check_library()
        check_memory(model)
        if (path := converted_path(model)).exists():
            return _State(model.name, True, tr("{name} is in {folder}.", name=model.repository, folder=path.parent))
        missing = gigabytes_to_fetch(model)
    except (InputError, StorageError) as error:
        return _State(model.name, False, str(error))
    state = tr("{name} is downloaded on first use: {missing:.1f} GB to go.", name=model.repository, missing=missing)
    return _State(model.name, True, state)


async def _sandbox(name: str) -> _State:
    from cotejar.sandbox.registry import ImageNotBuilt, advice, probe

    try:
        ready = await probe(name, build=False)
    except ImageNotBuilt as error:
        return _State(name, True, str(error))
    except SandboxError as error:
        return _State(name, False, joined(" ", filter(None, [str(error), advice(name)])))
    versions = ", ".join(f"{program} {version}" for program, version in ready.versions.items())
    return _State(name, True, joined(" ", filter(None, [f"{versions}.", ready.lacking])))
