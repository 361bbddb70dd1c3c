"""A workbook as the zip archive of XML parts that it is, and the cell formats that its sheets share."""

import io
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable
from copy import deepcopy
from itertools import count
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from cotejar.inputs.table import MAX_UNPACKED_BYTES, MAX_WHOLE_BYTES
from cotejar.messages import tr
from cotejar.outputs.tables.workbook.new import DAY, GENERAL, INTEGER, MOMENT, TEXT, NumberFormat

_PARSER = etree.XMLParser(resolve_entities=False)
_TYPES = "[Content_Types].xml"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
# Excel mends a workbook whose elements are out of order. These are the ones that follow calcPr.
_AFTER_CALCULATION = (
    "oleSize customWorkbookViews pivotCaches smartTagPr smartTagTypes webPublishing fileRecoveryPr "
    "webPublishObjects extLst"
)
_FIRST_OWN_FORMAT = 164
# An amber that is in no spreadsheet's palette, so that it is told from a person's.
_DOUBTFUL = "FFFFE49A"
_BUILT_IN_DATES = (14, 15, 16, 17, 22)
_USUAL_SETTINGS = {
    ("vertical", "top"),
    ("vertical", "bottom"),
    ("horizontal", "general"),
    ("locked", "1"),
    ("locked", "true"),
}
_LITERAL = re.compile(r'"[^"]*"|\[[^]]*]|\\.')


def parse(xml: bytes) -> Any:
    return etree.fromstring(xml, _PARSER)


def add_child(parent: Any, tag: str, /, **attributes: str) -> Any:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(tr("it unpacks to over {most} MB", most=MAX_UNPACKED_BYTES >> 20))
        self._archive = archive
        self._trees: dict[str, Any] = {}
        self._changed: set[str] = set()
        self._left_out: set[str] = set()
        self._new_sheets: dict[str, bytes] = {}
        [self.book] = self.related("", "officeDocument").values()
        parts = self.related(self.book, "worksheet")
        # Each worksheet's part, by the sheet's name.
        self.sheets: dict[str, str] = {
            sheet.get("name"): parts[id] for sheet in self._listed() if (id := _relation(sheet)) in parts
        }

    @property
    def parts(self) -> list[str]:
        return self._archive.namelist()

    @property
    def sheet_names(self) -> list[str]:
        """With those that are only a chart."""
        return [sheet.get("name") for sheet in self._listed()]

    def open(self, part: str) -> IO[bytes]:
        return io.BytesIO(self._new_sheets[part]) if part in self._new_sheets else self._archive.open(part)

    def tree(self, part: str) -> Any:
        if part not in self._trees:
            if self._archive.getinfo(part).file_size > MAX_WHOLE_BYTES:
                raise ValueError(tr("{part} is over {most} MB", part=part, most=MAX_WHOLE_BYTES >> 20))
            self._trees[part] = parse(self._archive.read(part))
        return self._trees[part]

    def change(self, part: str) -> Any:
        """The part's tree, which is saved as it is left."""
        self._changed.add(part)
        return self.tree(part)

    def related(self, part: str, kind: str) -> dict[str, str]:
        links = self.tree(_links(part)) if _links(part) in self._archive.NameToInfo else ()
        return {
            link.get("Id"): posixpath.normpath(
                posixpath.join("/", posixpath.dirname(part), unquote(link.get("Target")))
            ).lstrip("/")
            for link in links
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def add_sheet(self, name: str) -> str:
        links, listed = self.change(_links(self.book)), self._listed()
        folder, taken = posixpath.dirname(self.book), {*self.parts, *self._new_sheets}
        part = next(free for n in count(1) if (free := posixpath.join(folder, f"worksheets/sheet{n}.xml")) not in taken)
        id = next(f"rId{n}" for n in count(1) if all(link.get("Id") != f"rId{n}" for link in links))
        relations = etree.QName(next(key for key in listed[0].attrib if key.endswith("}id"))).namespace
        add_child(links, "Relationship", Id=id, Type=f"{relations}/worksheet", Target=f"/{part}")
        add_child(self.change(_TYPES), "Override", PartName=f"/{part}", ContentType=_SHEET_TYPE)
        number = str(max(int(sheet.get("sheetId")) for sheet in listed) + 1)
        sheet = add_child(self.change(self.book).find("{*}sheets"), "sheet", name=name, sheetId=number)
        sheet.set(f"{{{relations}}}id", id)
        self._new_sheets[part] = f'<worksheet xmlns="{etree.QName(sheet).namespace}"><sheetData/></worksheet>'.encode()
        self.sheets[name] = part
        return part

    def recalculate_on_opening(self) -> None:
        book = self.change(self.book)
        if (setting := book.find("{*}calcPr")) is None:
            setting = add_child(book, "calcPr")
            later = [one for one in book.iterfind("{*}*") if etree.QName(one).localname in _AFTER_CALCULATION.split()]
            if later:
                later[0].addprevious(setting)
        setting.set("fullCalcOnLoad", "1")

    def drop_calculation_chain(self) -> None:
        """A list of the cells with formulas, which Excel makes again, but takes for damage if one has moved."""
        for id, part in self.related(self.book, "calcChain").items():
            self._left_out.add(part)
            for owner, key, value in ((_links(self.book), "Id", id), (_TYPES, "PartName", f"/{part}")):
                root = self.change(owner)
                root[:] = [one for one in root if one.get(key) != value]

    def write(self, to: zipfile.ZipFile, part: str, pieces: Iterable[bytes]) -> None:
        """Put these in the place of a part."""
        self._left_out.add(part)
        is_huge = part in self._archive.NameToInfo and self._archive.getinfo(part).file_size > MAX_UNPACKED_BYTES // 2
        with io.BufferedWriter(to.open(part, "w", force_zip64=is_huge), 1 << 16) as file:
            file.writelines(pieces)

    def write_the_rest(self, to: zipfile.ZipFile) -> None:
        for part in [part for part in dict.fromkeys(self.parts) if part not in self._left_out]:
            with to.open(part, "w") as file:
                if part in self._changed:
                    file.write(etree.tostring(self.tree(part), xml_declaration=True, encoding="UTF-8", standalone=True))
                    continue
                with self.open(part) as old:
                    shutil.copyfileobj(old, file)

    def _listed(self) -> list[Any]:
        return list(self.tree(self.book).iterfind("{*}sheets/{*}sheet"))


def _links(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", f"{posixpath.basename(part)}.rels")


def _relation(sheet: Any) -> str | None:
    return next((value for key, value in sheet.items() if key.endswith("}id")), None)


class Styles:
    def __init__(self, package: Package) -> None:
        parts = list(package.related(package.book, "styles").values())
        if not parts:
            raise ValueError(tr("it has no styles; open it in a spreadsheet and save it"))
        self._root = package.change(parts[0])
        self._listed = self._root.find("{*}cellXfs")
        self._styles = self._listed.findall("{*}xf")
        self._codes = {int(one.get("numFmtId")): one.get("formatCode") for one in self._root.iterfind("{*}numFmts/*")}
        self._made: dict[tuple[int, NumberFormat], int] = {}
        self._coloured: dict[tuple[int, bool], int] = {}

    def format_of(self, style: int) -> int:
        number = int(self._styles[style].get("numFmtId", GENERAL))
        # LibreOffice gives even these a number of its own.
        return {"general": GENERAL, "0": INTEGER, "@": TEXT}.get(self._codes.get(number, "").lower(), number)

    def shows_date(self, style: int) -> bool:
        number = self.format_of(style)
        return number in _BUILT_IN_DATES or bool(re.search("(?i)[dy]", _LITERAL.sub("", self._codes.get(number, ""))))

    def of_dates(self) -> set[str]:
        """The styles that show a date, as cells name them."""
        return {str(style) for style in range(len(self._styles)) if self.shows_date(style)}

    def of_a_person(self, *, in_header: bool) -> set[bytes]:
        """The styles that Cotejar gives no cell, as cells name them."""
        fonts, fills, borders = (self._root.findall(f"{{*}}{name}/*") for name in ("fonts", "fills", "borders"))

        def look(font: Any) -> set[tuple[str, str]]:
            parts = ((etree.QName(part).localname, part) for part in font)
            told = {(name, part.get("val") or part.get("rgb") or part.get("theme") or "") for name, part in parts}
            return {one for one in told if one[0] not in ("family", "charset", "scheme", *["b"] * in_header)}

        def is_own(index: int, style: Any) -> bool:
            number = self.format_of(index)
            settings = {pair for part in style for pair in part.items() if pair[1] not in ("0", "false")}
            return (
                (number in (GENERAL, INTEGER, DAY, TEXT) or self._codes.get(number, "").startswith(MOMENT))
                and look(fonts[int(style.get("fontId", 0))]) == look(fonts[0])
                and all(
                    fill.get("patternType") in (None, "none") and not len(fill)
                    for fill in fills[int(style.get("fillId", 0))]
                )
                and not any(side.get("style") for side in borders[int(style.get("borderId", 0))])
                and settings <= _USUAL_SETTINGS
            )

        return {b"%d" % index for index, style in enumerate(self._styles) if not is_own(index, style)}

    def with_format(self, style: int, number_format: NumberFormat) -> int:
        """A style that differs in that alone. It is added only if there is none, since Excel's number is limited."""
        if (style, number_format) not in self._made:
            wanted = deepcopy(self._styles[style])
            wanted.set("numFmtId", str(self._numbered(number_format)))
            wanted.set("applyNumberFormat", "1")
            self._made[style, number_format] = self._index(wanted)
        return self._made[style, number_format]

    def coloured(self, style: int, is_doubtful: bool) -> int:
        """A style that has the colour of a doubtful cell, or that lacks it."""
        if (style, is_doubtful) not in self._coloured:
            fills, wanted = self._root.find("{*}fills"), deepcopy(self._styles[style])
            ours = [at for at, one in enumerate(fills) if one.find(f"*/{{*}}fgColor[@rgb='{_DOUBTFUL}']") is not None]
            if is_doubtful and not ours:
                add_child(
                    add_child(add_child(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=_DOUBTFUL
                )
                fills.set("count", str(len(fills)))
                ours = [len(fills) - 1]
            changes = is_doubtful != (int(wanted.get("fillId", 0)) in ours)
            wanted.attrib.update({"fillId": str(ours[0] if is_doubtful else 0), "applyFill": "1"})
            self._coloured[style, is_doubtful] = self._index(wanted) if changes else style
        return self._coloured[style, is_doubtful]

    def _index(self, wanted: Any) -> int:
        alike = (index for index, other in enumerate(self._styles) if _described(other) == _described(wanted))
        if (index := next(alike, len(self._styles))) == len(self._styles):
            self._styles.append(wanted)
            self._listed.append(wanted)
            self._listed.set("count", str(len(self._styles)))
        return index

    def _numbered(self, number_format: NumberFormat) -> int:
        if isinstance(number_format, int):
            return number_format
        if (formats := self._root.find("{*}numFmts")) is None:
            self._root.insert(0, formats := add_child(self._root, "numFmts"))
        for known in formats:
            if known.get("formatCode") == number_format:
                return int(known.get("numFmtId"))
        number = max([_FIRST_OWN_FORMAT - 1, *(int(one.get("numFmtId")) for one in self._root.iter("{*}numFmt"))]) + 1
        add_child(formats, "numFmt", numFmtId=str(number), formatCode=number_format)
        formats.set("count", str(len(formats)))
        return number


def _described(style: Any) -> list[object]:
    own = {key: value for key, value in style.items() if not key.startswith("apply")}
    return [own, *((etree.QName(part).localname, dict(part.attrib)) for part in style)]
