"""Pascal VOC, YOLO and COCO. A reader raises ValueError, LookupError or TypeError on a malformed file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import orjson

from pavesearch.data.annotations.marks import Annotation, points, stated_size
from pavesearch.data.limits import MAX_PIXELS, check_limit
from pavesearch.data.text import tidy
from pavesearch.errors import InputError

_YOLO_REACH = 2  # a box may overshoot the photo, but a number this large is in pixels


def read_voc(path: Path) -> Annotation:
    root = ElementTree.fromstring(path.read_bytes())
    if root.tag != "annotation":
        raise ValueError("it is not Pascal VOC")
    annotation = Annotation(stated_size(root.findtext("size/width"), root.findtext("size/height")))
    for item in root.iterfind("object"):
        name = tidy(item.findtext("name", ""))
        edges = [item.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
        if not (name and all(edges)):
            raise ValueError("an object lacks its name or its box")
        annotation.boxes.append((name, points(edges)))
    return annotation


def read_yolo(path: Path, names: Mapping[str, str]) -> Annotation:
    """A line is a class, then a centre and a size (and perhaps a confidence), or a polygon's corners."""
    annotation = Annotation(relative=True)
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        index, *values = map(float, line.split())
        if len(values) < 4 or not index.is_integer() or index < 0:
            raise ValueError(f"line {number} is not a class number and a box")
        if names and str(int(index)) not in names:
            raise ValueError(f"line {number} has class {index:g}, which the list of class names lacks")
        name = names.get(key := str(int(index)), key)
        corners = points(values[:4] if len(values) == 5 else values)
        if np.abs(corners).max() > _YOLO_REACH:
            raise ValueError(f"line {number} is not in shares of the photo, from 0 to 1")
        if len(corners) == 2:
            annotation.boxes.append((name, corners[0] + np.outer([-0.5, 0.5], corners[1])))
        else:
            annotation.polygons.append((name, corners))
    return annotation


def coco_entries(path: Path) -> Iterator[tuple[str, dict[str, Any], list[tuple[str, Any]]]]:
    """Each image's file name, record and named objects. Nothing for a JSON file of another kind."""
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if b'"file_name"' not in content:
        return
    try:
        document = orjson.loads(content)
        if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
            return
        names = {str(category["id"]): tidy(str(category["name"])) for category in document["categories"]}
        objects = defaultdict(list)
        for item in document["annotations"]:
            category = str(item["category_id"])
            objects[str(item["image_id"])].append((names.get(category) or category, item))
        if len({str(image["id"]) for image in document["images"]}) < len(document["images"]):
            raise ValueError("two images have the same id")
        for image in document["images"]:
            yield str(image["file_name"]), image, objects[str(image["id"])]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not valid COCO ({error!r}). Export it again.") from error


def read_coco(image: dict[str, Any], objects: list[tuple[str, Any]]) -> Annotation:
    """An object's outline, where it has one, says more than its box."""
    annotation = Annotation(stated_size(image.get("width"), image.get("height")))
    for name, item in objects:
        outline = item.get("segmentation") or []
        if isinstance(outline, dict):
            raster = _run_lengths(outline)
            annotation.size = annotation.size or (raster.shape[1], raster.shape[0])
            annotation.rasters[name] = annotation.rasters.get(name, False) | raster
        elif polygons := [(name, points(polygon)) for polygon in outline if len(polygon) >= 6]:
            annotation.polygons += polygons
        else:
            corner, extent = points(item["bbox"])
            annotation.boxes.append((name, np.array([corner, corner + extent])))
    return annotation


def _run_lengths(outline: dict[str, Any]) -> np.ndarray:
    from pycocotools import mask

    height, width = outline["size"]
    check_limit(height * width, MAX_PIXELS, "mask pixels", "Cut the image up")
    coded: Any = mask.frPyObjects(outline, height, width) if isinstance(outline["counts"], list) else outline
    raster = mask.decode(coded)
    if np.count_nonzero(raster) != mask.area(coded):
        raise ValueError("a run-length mask does not fill its size")
    return raster.astype(bool)
