import io
import struct
import sys
import zlib

import pytest
from PIL import Image, ImageDraw

from cotejar import InputError
from cotejar.inputs.api import count_texts
from cotejar.inputs.documents import ocr
from cotejar.inputs.table import ReadOptions
from tests.support.documents import drawn, lines, pdf_bytes, picture_bytes, scanned

WORDS = "Pedido de Íñigo Muñoz\n12 lápices a 7,45"
PICTURE = scanned(lines(*WORDS.split("\n")))


def with_a_scan(*before):
    writer = drawn(*before)
    writer.append(io.BytesIO(picture_bytes(PICTURE, "PDF", resolution=144)))
    return pdf_bytes(writer)


@pytest.mark.parametrize(("degrees", "exif_turn"), [(0, 1), (90, 6), (0, 2), (90, 1), (180, 1), (270, 1), (4, 1)])
def test_a_photo_is_read_however_it_lies(save, messages, degrees, exif_turn):
    picture = PICTURE.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if exif_turn == 2 else picture
    (exif := Image.Exif())[0x0112] = exif_turn
    assert messages(save("a.jpg", picture_bytes(picture, "JPEG", exif=exif, quality=90))) == [WORDS]


def test_ink_on_a_clear_ground_and_in_16_bits(save, messages):
    clear = Image.new("RGBA", PICTURE.size)
    clear.putalpha(PICTURE.convert("L").point(lambda shade: 255 - shade))
    deep = PICTURE.convert("L").convert("I").point(lambda shade: shade * 200 + 9000).convert("I;16")
    assert messages(save("a.png", picture_bytes(clear)), save("b.png", picture_bytes(deep))) == [WORDS] * 2


@pytest.mark.parametrize("inks", [("white", "white"), ("white", "black")])
def test_light_ink_on_a_clear_ground(save, messages, inks):
    clear = Image.new("RGBA", PICTURE.size, inks[0])
    clear.paste(inks[1], (0, 63, *PICTURE.size))
    clear.putalpha(PICTURE.convert("L").point(lambda shade: 255 - shade))
    assert messages(save("a.png", picture_bytes(clear))) == [WORDS]


def test_a_fax_of_two_pages_keeps_its_table(save, read):
    table = scanned([(20, 25, "Tizas"), (120, 25, "12"), (20, 43, "Gomas"), (120, 43, "150")])
    [text] = read(save("fax.tif", picture_bytes(PICTURE, "TIFF", save_all=True, append_images=[table])))
    assert [(text.text[part.start : part.end], part.file, part.page) for part in text.parts] == [
        (WORDS, "fax.tif", 1),
        ("Tizas\t12\nGomas\t150", "fax.tif", 2),
    ]
    assert not text.doubts


@pytest.mark.parametrize(("patch", "ink"), [((135, 72, 142, 86), "white"), ((135, 72, 146, 86), "black")])
def test_a_faded_or_blotted_figure_is_doubted(save, read, patch, ink):
    picture = scanned(lines("Total a pagar", "Importe 183,40"))
    ImageDraw.Draw(picture).rectangle(patch, fill=ink)  # over the 8
    [text] = read(save("a.png", picture_bytes(picture)))
    assert [text.text[doubt.start : doubt.end] for doubt in text.doubts] == [text.text.split()[-1]]


def test_only_a_pdfs_pages_without_text_go_through_ocr(save, read, read_new, monkeypatch):
    pictures, real = [], ocr.read_picture
    monkeypatch.setattr(ocr, "read_picture", lambda picture: pictures.append(picture) or real(picture))
    inputs = [save("a.pdf", with_a_scan(lines("Adjunto el pedido"), [])), save("b.png", picture_bytes(PICTURE))]
    assert (count_texts(inputs, ReadOptions()), pictures) == (2, [])
    texts = read(*inputs)
    assert (texts[0].text, texts[0].parts[1].page, len(pictures)) == (f"Adjunto el pedido\n\n{WORDS}", 3, 2)
    again = read_new(*inputs, known={text.identity for text in texts})
    assert ([text.text for text in again], len(pictures)) == (["", ""], 2)


def test_a_scan_with_a_few_typed_words_is_read_or_else_announced(save, messages, warnings, monkeypatch):
    writer = drawn()
    writer.append(io.BytesIO(with_a_scan()))
    writer.pages[0].merge_page(drawn([(150, 66, "Copia")], size=(220, 70)).pages[0])
    path = save("a.pdf", pdf_bytes(writer))
    assert messages(path) == messages(path, read_as="scan") == [f"{WORDS}\nCopia"]
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert messages(path) == ["Copia"]
    assert "--read-as scan" in warnings[0]


def test_without_the_extra_the_message_names_it(save, read, messages, warnings, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    path = save("in/a.png", picture_bytes(PICTURE))
    for given in (path, path.parent):
        with pytest.raises(InputError, match=r"cotejar\[ocr\]"):
            read(given)
    save("in/b.pdf", with_a_scan(lines("Hola")))
    assert messages(path.parent) == ["Hola"]
    assert ["cotejar[ocr]" in warning for warning in warnings[-2:]] == [True, True]


@pytest.mark.parametrize("side", [9000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(save, read, side):
    data = picture_bytes(PICTURE)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(InputError, match="over 80 million pixels"):
        read(save("a.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]))


def test_too_many_scanned_pages_and_a_cut_picture_are_refused(save, read):
    dot = Image.new("1", (20, 20))
    for name, kind in (("a.tif", "TIFF"), ("a.pdf", "PDF")):
        with pytest.raises(InputError, match="limit of 100 scanned pages"):
            read(save(name, picture_bytes(dot, kind, save_all=True, append_images=[dot] * 100)))
    with pytest.raises(InputError, match="damaged"):
        read(save("a.jpg", picture_bytes(PICTURE, "JPEG")[:3000]))
