"""A study's saved model on an uploaded photo."""

import io
import json
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from pavesearch.errors import InputError
from pavesearch.report.blocks import Picture, Table
from pavesearch.report.markup import block_html

from .. import controls
from ..choosing import readable_studies
from ..layout import note
from ..library import Stamp, stamp

if TYPE_CHECKING:
    from pavesearch.predict.photos import Finding
    from pavesearch.predict.saved import SavedModel


@lru_cache(maxsize=2)
def _model(folder: Path, _: Stamp) -> "SavedModel":
    from pavesearch.predict.saved import load

    return load(folder)


def page(root: Path) -> None:
    from pavesearch.predict.photos import Inspector, Tiling
    from pavesearch.predict.saved import FILE_NAME
    from pavesearch.predict.sources import ImageFile
    from pavesearch.predict.summary import Summary

    if not (studies := readable_studies(root)):
        return
    slots = st.columns(3)
    with slots[0]:
        folder = studies[controls.one_of("Study", "study", list(studies))].path
    model = _model(folder, stamp(folder, (FILE_NAME,)))
    model.require_features()
    scales = [
        slot.number_input(f"Millimetres per pixel of the {what}", 0.0, value=None, format="%.3f")
        for slot, what in zip(slots[1:], ("photo", "training patches"), strict=True)
    ]
    note(str(model.card).partition("\n")[0])
    if not (upload := st.file_uploader("A whole photo, or one patch")):
        return
    inspector = Inspector(model, Tiling(scales[0], scales[1]))
    with st.spinner("Classifying"):
        ((finding, overlay),) = inspector.inspect([ImageFile(upload.name, upload.getvalue())])
    if finding.problem:
        raise InputError(f"{finding.path}: {finding.problem}")
    (summary := Summary()).add(finding)
    for notice in summary.notices(model.card):
        note(notice, "caution")
    if overlay:
        _show_photo(finding, overlay, model.card.classes)
    else:
        note(
            f"{model.card.classes[finding.labels[0]]}, with confidence {finding.confidences[0]:.2f}.",
            "verdict",
        )


def _show_photo(finding: "Finding", overlay: bytes, classes: tuple[str, ...]) -> None:
    from pavesearch.predict.photos import COLUMNS, rows_of
    from pavesearch.predict.survey import map_point, photo_row, table_writer

    picture, facts = st.columns([3, 1], gap="medium")
    picture.html(
        f'<img src="{Picture(overlay, "").url}" alt="The photo, with its tiles" style="max-width: 100%">'
    )
    row = photo_row(finding, classes)
    counts = pd.DataFrame({"Class": classes, "Tiles": [row[f"tiles_{name}"] for name in classes]})
    caption = f"Of {row['tiles']:,} tiles, {row['unsure']:,} are unsure."
    facts.html(block_html(Table("tiles", "Tiles", caption, counts)))
    table_writer(tiles := io.StringIO())([COLUMNS, *(tile.values() for tile in rows_of(finding, classes))])
    facts.download_button("Tiles as CSV", tiles.getvalue(), "tiles.csv", on_click="ignore")
    facts.download_button("Overlay as JPEG", overlay, "overlay.jpg", on_click="ignore")
    if finding.position:
        point = json.dumps(map_point(finding, row))
        facts.download_button("Position as GeoJSON", point, "photo.geojson", on_click="ignore")
