"""Each page's `sh` and `python` examples run, in order, in a folder that holds `examples/`.

An `output` block straight after an example says what it prints, as a terminal shows it, and is compared with that line
by line. Within a line, `...` stands for any text. On a line of its own, it stands for any number of lines.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.embedded import SMALL
from tests.support.sandboxes import require_sandbox

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n*```output\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")
# A slow machine gets lines of progress that a quick one doesn't.
PROGRESS = re.compile(r"^[\d,]+ (?:of [\d,]+|done): .*\n", re.MULTILINE)
END = "-- end of an example --"


def examples(page, language):
    """Each one's code, and its output if the page gives it."""
    return [(found[2], found[3]) for found in EXAMPLE.finditer(page.read_text("utf-8")) if found[1] == language]


def matches(output, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
        for line in output.rstrip().splitlines()
    )
    return bool(re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())))


@pytest.mark.embedded
@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES for language in ("sh", "python") if examples(page, language)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_examples_give_what_the_page_says(page, language, tmp_path, monkeypatch):
    if page.name == "code.md":
        require_sandbox("bubblewrap", monkeypatch)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    program, end = (
        (["sh", "-ec"], f"echo '{END}'") if language == "sh" else ([sys.executable, "-uc"], f"print({END!r})")
    )
    settings = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COTEJAR_MODEL": SMALL,
        "COLUMNS": "200",
    }
    found = examples(page, language)
    done = subprocess.run(
        [*program, "".join(f"{code}{end}\n" for code, _ in found)],
        cwd=tmp_path,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    assert "Traceback" not in done.stdout
    for (code, output), printed in zip(found, PROGRESS.sub("", done.stdout).split(f"{END}\n")[:-1], strict=True):
        assert output is None or matches(output, printed), f"{code}\nprints\n\n{printed}\nand not\n\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_output_follows_an_example(page):
    """Any other would never be compared."""
    compared = [output for language in ("sh", "python") for _, output in examples(page, language) if output is not None]
    assert len(compared) == page.read_text("utf-8").count("```output")


@pytest.mark.parametrize(
    ("output", "agrees"),
    [
        ("Read 3 texts.\nSaved 2 in 0.4 s.\n", True),
        ("...\nSaved 2 in ... s.\n...\n", True),
        ("...\nSaved 3 in ... s.\n", False),
        ("Saved 2 in 0.4 s.\n", False),
        ("Read ... s.\n", False),
        ("", False),
    ],
)
def test_only_dots_stand_for_other_text(output, agrees):
    assert matches(output, "Read 3 texts.  \nSaved 2 in 0.4 s.\n") is agrees


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
