"""The text in a picture, and the words in it that may be misread.

PaddleOCR's models come inside the package rapidocr, which finds the lines. They are read here, since what the
recogniser nearly saw (a faint point in 7.74) is in its raw output and not in rapidocr's scores.
"""

import math
import os
import re
import threading
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median, median_low
from typing import Any

import numpy as np
from PIL import ImageOps
from PIL.Image import Image, Resampling, Transform

from cotejar.inputs.documents.layout import Box, PageLayout, turned
from cotejar.inputs.table import Content
from cotejar.text.folding import fold
from cotejar.text.message import Doubt

# A word is doubted when one of its characters is less sure than this. Nothing around a figure shows that it is wrong.
SURE_OF_A_FIGURE, SURE_OF_A_WORD = 0.85, 0.65

_SEARCHED_PIXELS, _SEARCHED_SIDE, _MARGIN = 2_000_000, 6000, 16
_LINE_HEIGHT, _LONGEST_LINE = 48, 4800
_UPRIGHT, _NOISE = 0.9, 0.5  # a line's mean confidence
_TOKEN = re.compile(r"(?P<figure>\d(?:[\d.,:/-]*\d)?)|[^\W\d_]+")
# At either end, and beside the point of an amount, which a till prints as wide as a digit.
_SPARE_SPACE = re.compile(r"^\s+|\s+$|(?<=\d) (?=\. ?\d\d\s*$)|(?<=\d\.) (?=\d\d\s*$)|(?<=\d \.) (?=\d\d\s*$)")
_ONE_AT_A_TIME = threading.Lock()

Quad = np.ndarray[Any, Any]  # a line's corners, clockwise from the top left


def read_picture(picture: Image) -> Content:
    """`picture` is RGB, and may lie on its side or upside down."""
    _, found = read_lines(picture)
    long = [quad[1] - quad[0] for quad, _ in found if _width(quad) > 4 * _height(quad)]
    skew = median(math.atan2(y, x) for x, y in long) if long else 0.0
    boxes = []
    for quad, content in found:
        x, y = quad.mean(axis=0)
        centre, middle = turned(float(x), float(y), skew)
        boxes.append(Box(content, centre - _width(quad) / 2, centre + _width(quad) / 2, middle, _height(quad)))
    return PageLayout(boxes).content()


def read_lines(picture: Image) -> tuple[Image, list[tuple[Quad, Content]]]:
    """The picture set upright, and each of its lines with its corners there."""
    with _ONE_AT_A_TIME:
        picture, quads = _upright(picture)
        lines = [(quad, _content(*_recognise(_cut(picture, quad)))) for quad in quads]
    return picture, [(quad, content) for quad, content in lines if content.text]


def _upright(picture: Image) -> tuple[Image, list[Quad]]:
    quads = _find_lines(picture)
    if sum(map(_height, quads)) > 1.5 * sum(map(_width, quads)):
        picture = picture.rotate(90, expand=True)
        quads = _find_lines(picture)
    samples = [_cut(picture, quad) for quad in sorted(quads, key=_width)[-3:]]
    if samples and (sure := _sureness(samples)) < _UPRIGHT and _sureness([s.rotate(180) for s in samples]) > sure:
        return picture.rotate(180), [np.roll(picture.size - quad, 2, axis=0) for quad in quads]
    return picture, quads


def _sureness(lines: list[Image]) -> float:
    return fmean(fmean(_recognise(line)[1] or [0]) for line in lines)


def _find_lines(picture: Image) -> list[Quad]:
    width, height = picture.size
    scale = min(math.sqrt(_SEARCHED_PIXELS / (width * height)), _SEARCHED_SIDE / max(width, height), 1)
    small = picture.resize((math.ceil(width * scale), math.ceil(height * scale)))
    framed = ImageOps.expand(small, _MARGIN, small.getpixel((0, 0)))  # type: ignore[arg-type]
    quads = getattr(_models()[0](framed), "boxes", None)
    return [] if quads is None else [(quad - _MARGIN) / scale for quad in np.asarray(quads, dtype=float)]


def _width(quad: Quad) -> float:
    return max(math.dist(quad[0], quad[1]), 1)


def _height(quad: Quad) -> float:
    return max(math.dist(quad[0], quad[3]), 1)


def _cut(picture: Image, quad: Quad) -> Image:
    corners = quad[[0, 3, 2, 1]].ravel().tolist()
    size = round(_width(quad)), round(_height(quad))
    line = picture.transform(size, Transform.QUAD, corners, Resampling.BICUBIC, fillcolor="white")
    width = min(math.ceil(_LINE_HEIGHT * size[0] / size[1]), _LONGEST_LINE)
    return line.resize((width, _LINE_HEIGHT), Resampling.BILINEAR)


def _recognise(line: Image) -> tuple[str, list[float]]:
    """The line's characters, and the confidence of each."""
    # The model gives each slice of the line a probability for every character, and for none, which comes first.
    _, session, alphabet = _models()
    pixels = np.asarray(line, dtype=np.float32)[:, :, ::-1].transpose(2, 0, 1) / 127.5 - 1
    padded = np.pad(pixels, ((0, 0), (0, 0), (0, max(2 * _LINE_HEIGHT - line.width, _LINE_HEIGHT // 2))))
    slices = session.run(None, {session.get_inputs()[0].name: padded[None]})[0][0]
    likely = [{alphabet[at]: float(odds[at]) for at in np.flatnonzero(odds > 0.01)} for odds in slices]
    best = [alphabet[at] for at in slices.argmax(axis=1)]
    characters: list[str] = []
    sure: list[float] = []
    starts: list[int] = []
    missed: dict[int, float] = {}
    for at, (character, odds) in enumerate(zip(best, likely, strict=True)):
        # Between "a", "A" and "á" there is nothing that would change a value.
        share = sum(p for other, p in odds.items() if other == character or (other and fold(other) == fold(character)))
        if character and at and character == best[at - 1]:
            sure[-1] = max(sure[-1], share)
        elif character:
            characters.append(character)
            sure.append(share)
            starts.append(at)
        if not character.strip() and sure:
            beside = {"", " ", *best[max(at - 1, 0) : at + 2]}
            rival = sum(p for other, p in odds.items() if other not in beside)
            missed[len(sure) - 1] = max(missed.get(len(sure) - 1, 0), rival)
    # It passes over a blot or a lost point without a doubt, but the digits on either side then stand far apart.
    steps = [after - before for before, after in pairwise(starts)]
    usual = median_low(steps or [0])
    for at, step in enumerate(steps):
        if (characters[at] + characters[at + 1]).isdecimal() and step >= max(1.6 * usual, usual + 2):
            missed[at] = max(missed.get(at, 0), 0.5)
    return "".join(characters), [min(share, 1 - missed.get(at, 0)) for at, share in enumerate(sure)]


def _content(line: str, sure: list[float]) -> Content:
    spare = {at for match in _SPARE_SPACE.finditer(line) for at in range(*match.span())}
    sure = [share for at, share in enumerate(sure) if at not in spare]
    line = _SPARE_SPACE.sub("", line)
    if not line or (fmean(sure) < _NOISE and not any(map(str.isdigit, line))):
        return Content()
    doubts = []
    for token in _TOKEN.finditer(line):
        start, end = token.span()
        if token["figure"]:  # a letter that touches it may be one of its digits
            start, end = start - line[start - 1 : start].isalpha(), end + line[end : end + 1].isalpha()
        if (least := min(sure[start:end])) < (SURE_OF_A_FIGURE if token["figure"] else SURE_OF_A_WORD):
            doubts.append(Doubt(*token.span(), round(least, 3)))
    return Content(line, doubts=tuple(doubts))


@cache
def _models() -> tuple[Any, Any, list[str]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    import rapidocr

    folder = Path(rapidocr.__file__).parent / "models"
    threads = int(os.environ["OMP_NUM_THREADS"]) if os.environ.get("OMP_NUM_THREADS", "").isdecimal() else 0
    finder = rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            **dict.fromkeys(("Global.use_cls", "Global.use_rec"), False),
            **dict.fromkeys(("Global.use_preprocess_img", "Global.use_vertical_padding"), False),
            # Given a path, it downloads nothing.
            "Det.model_path": str(folder / "PP-OCRv6_det_small.onnx"),
            "Det.limit_type": "max",
            "Det.limit_side_len": 2 * _SEARCHED_SIDE,
            "Det.max_candidates": 5000,
            # Lower than its own, which miss a faint 1 that stands alone in its column.
            "Det.thresh": 0.2,
            "Det.box_thresh": 0.35,
            "EngineConfig.onnxruntime.intra_op_num_threads": threads or -1,
        }
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(folder / "PP-OCRv6_rec_small.onnx", settings, ["CPUExecutionProvider"])
    return finder, session, ["", *session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
