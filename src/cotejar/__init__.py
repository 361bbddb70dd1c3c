"""Checked results from language models.

The names here are the public interface; every module below this one is private. They load on first use, so that
`cotejar --help` and `check_json` do not wait for a provider's client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cotejar.agent.api import CodeOptions as CodeOptions
    from cotejar.agent.api import acode as acode
    from cotejar.agent.api import code as code
    from cotejar.agent.results import Attempt as Attempt
    from cotejar.agent.results import CheckResult as CheckResult
    from cotejar.agent.results import CodeResult as CodeResult
    from cotejar.agent.results import ProgramOutput as ProgramOutput
    from cotejar.agent.tool import CodeAgent as CodeAgent
    from cotejar.client import Client as Client
    from cotejar.client import Completion as Completion
    from cotejar.client import Job as Job
    from cotejar.client import ServiceError as ServiceError
    from cotejar.core.errors import AuthenticationFailed as AuthenticationFailed
    from cotejar.core.errors import BudgetExceeded as BudgetExceeded
    from cotejar.core.errors import CotejarError as CotejarError
    from cotejar.core.errors import InputError as InputError
    from cotejar.core.errors import ModelError as ModelError
    from cotejar.core.errors import ModelUnavailable as ModelUnavailable
    from cotejar.core.errors import PromptTooLong as PromptTooLong
    from cotejar.core.errors import QuotaExhausted as QuotaExhausted
    from cotejar.core.errors import ReplayMiss as ReplayMiss
    from cotejar.core.errors import SandboxError as SandboxError
    from cotejar.core.errors import SchemaError as SchemaError
    from cotejar.core.errors import StorageError as StorageError
    from cotejar.core.model import Usage as Usage
    from cotejar.core.texts import Text as Text
    from cotejar.engine.conversation import achat_json as achat_json
    from cotejar.engine.conversation import chat_json as chat_json
    from cotejar.engine.cut_text import acontinue_json as acontinue_json
    from cotejar.engine.cut_text import continue_json as continue_json
    from cotejar.engine.json_result import JsonResult as JsonResult
    from cotejar.engine.options import RunOptions as RunOptions
    from cotejar.partial.closing import Closed as Closed
    from cotejar.partial.closing import Container as Container
    from cotejar.partial.closing import Dropped as Dropped
    from cotejar.partial.closing import close_json as close_json
    from cotejar.partial.reader import JsonReader as JsonReader
    from cotejar.partial.scanning import JsonLimitExceeded as JsonLimitExceeded
    from cotejar.partial.scanning import MalformedJson as MalformedJson
    from cotejar.partial.scanning import Status as Status
    from cotejar.partial.verdict import Verdict as Verdict
    from cotejar.partial.verdict import check_json as check_json
    from cotejar.planning.api import PlanOptions as PlanOptions
    from cotejar.planning.api import aplan as aplan
    from cotejar.planning.api import plan as plan
    from cotejar.planning.results import Assignment as Assignment
    from cotejar.planning.results import Deficit as Deficit
    from cotejar.planning.results import Effort as Effort
    from cotejar.planning.results import Finding as Finding
    from cotejar.planning.results import OneShot as OneShot
    from cotejar.planning.results import PlanResult as PlanResult
    from cotejar.planning.results import TraceEntry as TraceEntry
    from cotejar.records.api import Extraction as Extraction
    from cotejar.records.api import aextract as aextract
    from cotejar.records.api import extract as extract
    from cotejar.records.api import read_texts as read_texts
    from cotejar.records.calibration import Calibration as Calibration
    from cotejar.records.evaluation import aevaluate as aevaluate
    from cotejar.records.evaluation import evaluate as evaluate
    from cotejar.records.job import ErrorRateNotMet as ErrorRateNotMet
    from cotejar.records.outcomes import Outcome as Outcome
    from cotejar.records.outcomes import Reason as Reason
    from cotejar.records.outcomes import Record as Record
    from cotejar.records.outcomes import Rejection as Rejection
    from cotejar.records.partitions import BatchExtractor as BatchExtractor
    from cotejar.records.scorecard import Evaluation as Evaluation
    from cotejar.records.summary import Summary as Summary
    from cotejar.sandbox.contract import SandboxLimits as SandboxLimits

_NAMES_BY_MODULE = {
    "agent.api": ["CodeOptions", "acode", "code"],
    "agent.results": ["Attempt", "CheckResult", "CodeResult", "ProgramOutput"],
    "agent.tool": ["CodeAgent"],
    "client": ["Client", "Completion", "Job", "ServiceError"],
    "core.errors": [
        "AuthenticationFailed",
        "BudgetExceeded",
        "CotejarError",
        "InputError",
        "ModelError",
        "ModelUnavailable",
        "PromptTooLong",
        "QuotaExhausted",
        "ReplayMiss",
        "SandboxError",
        "SchemaError",
        "StorageError",
    ],
    "core.model": ["Usage"],
    "core.texts": ["Text"],
    "engine.conversation": ["achat_json", "chat_json"],
    "engine.cut_text": ["acontinue_json", "continue_json"],
    "engine.json_result": ["JsonResult"],
    "engine.options": ["RunOptions"],
    "partial.closing": ["Closed", "Container", "Dropped", "close_json"],
    "partial.reader": ["JsonReader"],
    "partial.scanning": ["JsonLimitExceeded", "MalformedJson", "Status"],
    "partial.verdict": ["Verdict", "check_json"],
    "planning.api": ["PlanOptions", "aplan", "plan"],
    "planning.results": ["Assignment", "Deficit", "Effort", "Finding", "OneShot", "PlanResult", "TraceEntry"],
    "records.api": ["Extraction", "aextract", "extract", "read_texts"],
    "records.calibration": ["Calibration"],
    "records.evaluation": ["aevaluate", "evaluate"],
    "records.job": ["ErrorRateNotMet"],
    "records.outcomes": ["Outcome", "Reason", "Record", "Rejection"],
    "records.partitions": ["BatchExtractor"],
    "records.scorecard": ["Evaluation"],
    "records.summary": ["Summary"],
    "sandbox.contract": ["SandboxLimits"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # a type checker reads the imports above, and then reports a misspelt name
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'cotejar' has no attribute {name!r}")
        return getattr(import_module(f"cotejar.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
