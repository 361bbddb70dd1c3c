"""`verified` holds for all that is handed over."""

from pathlib import Path

import pytest

import cotejar
from tests.support.cli import cotejar as command
from tests.support.written import python

pytestmark = pytest.mark.usefixtures("bubblewrap")


def drawing(marks):
    return python(f"import matplotlib.pyplot as plt\nprint('Ana 3\\nEva 4.5')\n{marks}\nplt.savefig('/output/km.png')")


def workbook(km):
    rows = f"for row in (['who', 'km'], ['Ana', 3], ['Eva', {km!r}]): book.active.append(row)"
    return python(f"import openpyxl\nbook = openpyxl.Workbook()\n{rows}\nbook.save('/output/km.xlsx')")


def test_a_chart_that_is_off_is_outvoted_and_the_program_shown_is_the_one_whose_chart_is_saved(server):
    server.script(
        drawing("plt.bar(['Ana', 'Eva'], [27, 40.5])"),
        drawing("import pandas\npandas.Series({'Ana': 3, 'Eva': 4.5}).plot(kind='bar', title='Km')"),
        drawing("plt.barh(['Eva', 'Ana'], [4.5, 3], color='red')"),
    )
    done = command("code", "Km by driver, with a chart.", "--agree", 2, *server.args)
    ending = done.stderr.partition("those of attempt 2:")[2]
    assert ("pandas.Series" in ending, "barh" in ending) == (True, False), done.stderr
    assert "Verified: what was printed and the data of km.png." in ending
    assert [path.name for path in Path("output").iterdir()] == ["km.png"]


def test_a_picture_whose_data_cant_be_read_leaves_the_answer_unverified(server):
    server.script(*(python(f"print(7); open('/output/a.png', 'wb').write(bytes([137, {n}]))") for n in (1, 2)))
    result = cotejar.code("Draw.", agree=2, **server.options)
    assert (result.status, result.verified) == ("success", False)
    assert (result.covered, result.unchecked) == (("what was printed",), ("the file a.png",))


@pytest.mark.parametrize(("one", "other", "verified"), [(4.5, 4.50, True), (4.5, 45, False), ("=B2*2", "=B2*3", False)])
def test_workbooks_are_compared_by_their_cells(server, one, other, verified):
    server.script(workbook(one), workbook(other))
    result = cotejar.code("Save the km.", agree=2, max_iterations=1, **server.options)
    assert (result.verified, result.covered) == (verified, ("the file km.xlsx",) * verified)


@pytest.mark.parametrize(
    ("check", "verified"),
    [
        (lambda output: output.text == "7\n" and "a.csv" in output.files, False),
        (lambda output: output.files["a.csv"] == b"7", True),
        (lambda output: [*output.files.values()] == [b"7"], True),
        ("grep -q 7", False),
        ("grep -q 7 /output/*.csv\n", True),
    ],
)
def test_a_check_covers_only_the_files_that_it_reads(server, check, verified):
    server.script(python("print(7); open('/output/a.csv', 'w').write('7')"))
    if isinstance(check, str):
        Path("check.sh").write_text(check)
    result = cotejar.code("Add up.", checks=check if callable(check) else "check.sh", **server.options)
    assert (result.status, result.verified) == ("success", verified)
    assert result.unchecked == ("the file a.csv",) * (not verified)
