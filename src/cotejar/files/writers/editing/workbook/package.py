"""A workbook as the zip archive of XML parts that it is."""

import io
import posixpath
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from cotejar.files.source import MAX_UNPACKED_BYTES, MAX_WHOLE_BYTES

_PARSER = etree.XMLParser(resolve_entities=False)
_TYPES = "[Content_Types].xml"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
# Excel mends a workbook whose elements are out of order. These are the ones that follow calcPr.
_AFTER_CALCULATION = (
    "oleSize customWorkbookViews pivotCaches smartTagPr smartTagTypes webPublishing fileRecoveryPr "
    "webPublishObjects extLst"
)


def parse(xml: bytes) -> Any:
    return etree.fromstring(xml, _PARSER)


def add_child(parent: Any, tag: str, /, **attributes: str) -> Any:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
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
                raise ValueError(f"{part} is over {MAX_WHOLE_BYTES >> 20} MB")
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

    def shared_strings(self) -> Iterator[Any]:
        for part in self.related(self.book, "sharedStrings").values():
            with self.open(part) as file:
                for _, element in etree.iterparse(file, tag="{*}si", resolve_entities=False):
                    yield element
                    element.getparent().remove(element)

    def _listed(self) -> list[Any]:
        return list(self.tree(self.book).iterfind("{*}sheets/{*}sheet"))


def _links(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", f"{posixpath.basename(part)}.rels")


def _relation(sheet: Any) -> str | None:
    return next((value for key, value in sheet.items() if key.endswith("}id")), None)
