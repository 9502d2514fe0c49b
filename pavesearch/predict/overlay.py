"""A photo with its tiles' classes drawn on it, and a legend below."""

import colorsys
import re
from typing import TYPE_CHECKING

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont

from pavesearch.data.text import name_key
from pavesearch.predict.card import Card

if TYPE_CHECKING:
    from pavesearch.predict.photos import Finding

LONGEST_SIDE = 2000
_TINT = 0.22
_LINE = 30  # of the legend, in pixels
_NARROWEST = 480
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ((213, 94, 0), (0, 114, 178), (240, 228, 66), (0, 158, 115), (204, 121, 167), (86, 180, 233))
_SOUND = re.compile(r"(non?|un|not) ?(crack|distress|damage)\w*|negative|sound|intact|normal|background|none")

Colour = tuple[int, ...]


def class_colours(classes: tuple[str, ...]) -> list[Colour | None]:
    """None for sound pavement, known by its name: it is left clear, so that the damage stands out."""
    damage = [name for name in classes if not _SOUND.fullmatch(name_key(name))]
    hues = (colorsys.hsv_to_rgb(number * 0.618 % 1, 0.8, 255) for number in range(len(classes)))
    colours = dict(zip(damage, [*_COLOURS, *(tuple(map(round, hue)) for hue in hues)], strict=False))
    return [colours.get(name) for name in classes]


def draw_overlay(photo: np.ndarray, finding: "Finding", card: Card) -> bytes:
    """A JPEG. Unsure tiles carry a white dot."""
    picture = photo
    while max(picture.shape) > LONGEST_SIDE and min(picture.shape[:2]) > 1:  # halving is OpenCV's fast case
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(
            picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
        )
    colours, painted = class_colours(card.classes), picture.copy()
    boxes = np.array(finding.boxes)
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:] - 1]) * len(picture) // len(photo)
    marked = [(box, colours[label]) for box, label in zip(corners.tolist(), finding.labels, strict=True)]
    for box, colour in marked:
        if colour:
            cv2.rectangle(painted, box[:2], box[2:], colour, cv2.FILLED)
    cv2.addWeighted(painted, _TINT, picture, 1 - _TINT, 0, dst=painted)
    for (box, colour), unsure in zip(marked, finding.unsure, strict=True):
        if colour:
            cv2.rectangle(painted, box[:2], box[2:], colour, 1)
        if unsure:
            radius = max(2, (box[2] - box[0]) // 12)
            for shade, thickness in ((255, cv2.FILLED), (0, 1)):
                centre = box[0] + 2 * radius, box[1] + 2 * radius
                cv2.circle(painted, centre, radius, (shade,) * 3, thickness, cv2.LINE_AA)
    if (lacking := _NARROWEST - painted.shape[1]) > 0:
        painted = np.pad(painted, ((0, 0), (0, lacking), (0, 0)), constant_values=255)
    legend = _legend(finding, card.classes, colours, painted.shape[1])
    return simplejpeg.encode_jpeg(np.vstack([painted, legend]), 85, colorsubsampling="420", fastdct=True)


def _legend(
    finding: "Finding", classes: tuple[str, ...], colours: list[Colour | None], width: int
) -> np.ndarray:
    font, counts = ImageFont.load_default(_LINE * 0.6), np.bincount(finding.labels, minlength=len(classes))
    texts = [f"{name}: {count}" for name, count in zip(classes, counts, strict=True)]
    texts.append(f"unsure: {sum(finding.unsure)}")
    cell = 2 * _LINE + int(max(map(font.getlength, texts)))
    across = max(1, width // cell)
    legend = Image.new("RGB", (width, _LINE * -(-len(texts) // across) + 10), "white")
    draw = ImageDraw.Draw(legend)
    for number, text in enumerate(texts):
        x, y = 10 + number % across * cell, 10 + number // across * _LINE
        if number < len(classes):
            draw.rectangle((x, y, x + 20, y + 20), colours[number], "black")
        else:
            draw.ellipse((x + 4, y + 4, x + 16, y + 16), "white", "black")
        draw.text((x + _LINE, y), text, "black", font)
    return np.asarray(legend)
