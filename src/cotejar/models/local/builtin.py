"""The embedded models that have a short name."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Builtin:
    name: str  # as --model spells it
    repository: str
    bits: int
    download_gb: float
    file_gb: float
    memory_gb: float

    @property
    def identity(self) -> str:
        """Part of the ledger's keys."""
        return self.repository if self.bits == 8 else f"{self.repository} at {self.bits} bits"

    @property
    def lighter(self) -> str:
        """A sentence to add to a message."""
        return "" if self is SMALL else f" For a smaller model, of {SMALL.download_gb} GB, pass --model {SMALL.name}."


DEFAULT = Builtin("local", "HuggingFaceTB/SmolLM3-3B", 4, download_gb=6.2, file_gb=1.9, memory_gb=4.0)
SMALL = Builtin("local:small", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 8, download_gb=3.4, file_gb=1.8, memory_gb=3.5)


def builtin(target: str) -> Builtin | None:
    """By what follows `local:`. A folder of models that is named like one is still that folder."""
    if (
        target.lower() == "small"
        and not any(Path(target).glob("*.gguf"))
        and not any(Path(target).glob("*.safetensors"))
    ):
        return SMALL
    return None if target else DEFAULT
