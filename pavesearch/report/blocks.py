"""What reports and dashboard pages are made of. Every string in a block is plain text."""

import base64
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
import pandas as pd

from pavesearch.report import charts

SPREAD = " SD"


@dataclass(frozen=True)
class Note:
    text: str
    tone: Literal["plain", "caution", "problem", "verdict", "win"] = "plain"


@dataclass(frozen=True)
class Figure:
    """A Vega-Lite chart. Users' text goes into `data` or a scale's domain, never into a field's name."""

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    spec: dict[str, Any]
    wide: bool = False  # takes a whole row, not half of one

    def standalone(self) -> dict[str, Any]:
        """The specification with its data inside, sized for print."""
        size = {} if "facet" in self.spec else {"width": 760 if self.wide else 360}
        values = orjson.loads(self.data.to_json(orient="records", double_precision=15))
        return {**size, **self.spec, "data": {"values": values}, "config": charts.PRINT_CONFIG}


@dataclass(frozen=True)
class Table:
    """A table of plain values. Readers see a column `X` and its companion `X SD` as one: mean ± deviation."""

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    formats: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    colours: Mapping[str, str] = field(default_factory=dict)  # of the arms that it names
    folded: bool = False  # a page shows it on request

    @property
    def columns(self) -> list[str]:
        spreads = {f"{column}{SPREAD}" for column in self.data.columns}
        return [column for column in self.data.columns if column not in spreads]

    @property
    def numeric_columns(self) -> set[str]:
        return set(self.data.select_dtypes("number").columns)

    def cells(self) -> list[list[str]]:
        return [list(row) for row in zip(*map(self._texts, self.columns), strict=True)]

    def _texts(self, column: str) -> list[str]:
        by_kind: dict[str, Callable[[Any], str]] = {"f": "{:z.3f}".format, "i": "{:,}".format}
        show = self.formats.get(column, by_kind.get(self.data[column].dtype.kind, str))
        spreads = self.data.get(column + SPREAD, [None] * len(self.data))
        return [
            "–" if pd.isna(value) else show(value) if pd.isna(spread) else f"{show(value)} ± {show(spread)}"
            for value, spread in zip(self.data[column], spreads, strict=True)
        ]


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    caption: str
    detail: str = ""

    @property
    def url(self) -> str:
        return f"data:image/jpeg;base64,{base64.b64encode(self.jpeg).decode()}"


@dataclass(frozen=True)
class Gallery:
    name: str
    title: str
    caption: str
    pictures: list[Picture]

    def standalone(self) -> dict[str, Any]:
        """The pictures as one captioned sheet, in Vega-Lite."""
        side, across, down, per_row = 128, 140, 176, 4
        values = [
            {
                "x": place % per_row * across + side / 2,
                "y": place // per_row * down + side,
                "url": picture.url,
                "caption": "\n".join(textwrap.wrap(picture.caption, 24, max_lines=3)),
            }
            for place, picture in enumerate(self.pictures)
        ]
        return {
            "width": min(per_row, len(values)) * across,
            "height": -(-len(values) // per_row) * down,
            "data": {"values": values},
            "encoding": {axis: {"field": axis, "type": "quantitative", "scale": None} for axis in "xy"},
            "layer": [
                charts.layer("image", {"url": {"field": "url"}}, width=side, height=side, baseline="bottom"),
                charts.layer("text", {"text": {"field": "caption"}}, baseline="top", dy=4, lineBreak="\n"),
            ],
            "config": charts.PRINT_CONFIG,
        }


Block = Note | Figure | Table | Gallery


def mean_and_spread(results: pd.DataFrame, titles: Mapping[str, str]) -> dict[str, float]:
    """A table's cells for the mean and the sample deviation of each column in `titles`."""
    cells: dict[str, float] = {}
    for column, title in titles.items():
        cells |= {title: results[column].mean(), title + SPREAD: results[column].std()}
    return cells
