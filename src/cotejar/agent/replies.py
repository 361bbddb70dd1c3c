"""Finds the one program in a reply."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from cotejar.messages import tr
from cotejar.sandbox.base import Language

TAGS: dict[Language, str] = {"python": "python", "node": "javascript"}
_LANGUAGE_OF: dict[str, Language] = {
    **dict.fromkeys(("python", "python3", "py"), "python"),
    **dict.fromkeys(("javascript", "js", "node", "nodejs", "mjs", "cjs"), "node"),
}
_OPENING = re.compile(r"(?P<lead>[^`\n]*?)(?P<fence>`{3,}|~{3,})[ \t]*(?P<tag>[\w.+#-]*)[^`\n]*")
_LIKE_JAVASCRIPT = re.compile(r"\bconsole\.log\(|\brequire\(['\"]|^(?:const|let) \w+ =", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class SourceCode:
    code: str = field(repr=False)
    language: Language


def program_in(reply: str, *, cut: bool) -> SourceCode | str:
    """The program, or what is wrong with the reply."""
    blocks = list(_blocks(reply))
    if cut and (not blocks or not blocks[-1][2]):
        return tr("The reply was cut off at its limit of tokens, so it was not run. Write a shorter program.")
    tagged = [SourceCode(code, _LANGUAGE_OF[tag]) for tag, code, _ in blocks if tag in _LANGUAGE_OF and code.strip()]
    untagged = [code for tag, code, _ in blocks if not tag] if blocks else [reply.strip()]
    programs = set(tagged) or {SourceCode(code, language) for code in untagged if (language := language_of(code))}
    if len(programs) > 1:
        return tr("The reply holds several programs, so none was run. Write one.")
    return programs.pop() if programs else tr("The reply holds no program in Python or JavaScript.")


def language_of(code: str) -> Language | None:
    if _LIKE_JAVASCRIPT.search(code):
        return "node"
    tree = parsed(code)
    return "python" if tree and any(isinstance(node, ast.Call | ast.FunctionDef) for node in ast.walk(tree)) else None


def parsed(code: str) -> ast.Module | None:
    try:
        # A warning would quote the code.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _blocks(reply: str) -> Iterator[tuple[str, str, bool]]:
    """Each fenced block's tag and text, and whether it is closed."""
    lines = iter(reply.replace("\r\n", "\n").split("\n"))
    for first in lines:
        if not (("```" in first or "~~~" in first) and (opening := _OPENING.fullmatch(first[-300:]))):
            continue
        body, closed = [], False
        for line in lines:
            is_outside = len(line) - len(line.lstrip()) <= len(opening["lead"]) + 3
            if closed := is_outside and line.strip().startswith(opening["fence"]) and not line.strip("`~ \t"):
                break
            body.append(line)
        yield opening["tag"].lower(), textwrap.dedent("\n".join(body)).strip("\n"), closed
