"""The pieces of Vega-Lite that figures share. Plain dictionaries build far faster than Altair's objects."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Spec = dict[str, Any]

# Okabe and Ito's colour-blind safe palette, less black and yellow, which vanish on one theme or the other.
ARM_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C"]
# From Paul Tol's colour-blind safe palettes, so that a class is not mistaken for an arm.
CLASS_COLOURS = ["#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE", "#AA3377", "#999933", "#BBBBBB"]
DASHES = [[1, 0], [7, 3], [2, 2], [8, 3, 2, 3], [12, 6], [2, 6]]
NEUTRAL = "#808495"
RING = "#D6336C"  # marks the best candidate
# Viridis without its darkest and lightest ends.
GRADIENT = ["#52509C", "#2A788E", "#22A884", "#7AD151", "#E5CF1F"]
FIVE_NUMBERS = ["least", "lower", "median", "upper", "most"]
LABEL_WIDTH = 240

PRINT_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": "#e8e8e8"},
    "legend": {"labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal"},
    "header": {"labelFontSize": 11},
}


def number(field: str, title: str | None = None, **scale: Any) -> Spec:
    axis: Spec = {"tickCount": 6}
    if scale.get("type") == "log":
        axis |= {"format": ",~g", "grid": False}
    else:
        scale = {"zero": False, **scale}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def count(field: str, title: str, **scale: Any) -> Spec:
    """A number whose axis has no ticks between whole values."""
    return number(field, title, **scale) | {"axis": {"tickMinStep": 1, "tickCount": 6, "format": ",d"}}


def category(field: str, order: Iterable[str], title: str | None = None) -> Spec:
    axis = {"labelLimit": LABEL_WIDTH, "labelOverlap": False, "labelFlush": False}
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": list(order)}, "axis": axis}


def keyed_colour(field: str, colours: Mapping[str, str], *, legend: bool = True) -> Spec:
    per_row = max(1, min(4, 72 // (max(map(len, colours), default=0) + 5)))
    key = {"orient": "bottom", "columns": per_row, "labelLimit": 2 * LABEL_WIDTH, "symbolOpacity": 1}
    scale = {"domain": list(colours), "range": list(colours.values())}
    return {
        "field": field,
        "type": "nominal",
        "title": None,
        "scale": scale,
        "legend": key if legend else None,
    }


def keyed_lines(field: str, colours: Mapping[str, str]) -> Spec:
    """Colour and dash of lines. Those that share a colour get different dashes."""
    uses: Counter[str] = Counter()
    dashes = []
    for colour in colours.values():
        dashes.append(DASHES[uses[colour] % len(DASHES)])
        uses[colour] += 1
    coloured = keyed_colour(field, colours)
    coloured["legend"] |= {"symbolType": "stroke", "symbolSize": 400, "symbolStrokeWidth": 2.5}
    return {"color": coloured, "strokeDash": coloured | {"scale": {"domain": list(colours), "range": dashes}}}


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    return {name: CLASS_COLOURS[label % len(CLASS_COLOURS)] for label, name in enumerate(classes)}


def layer(kind: str, encoding: Spec | None = None, *, where: str | None = None, **style: Any) -> Spec:
    """One mark. `where` is a Vega expression that picks its rows."""
    chosen = {"transform": [{"filter": where}]} if where else {}
    return {"mark": {"type": kind, **style}, "encoding": encoding or {}, **chosen}


def guide(channel: str, value: float) -> Spec:
    """A dashed line across the chart. Its siblings must not share their encodings with it."""
    rule = layer("rule", {channel: {"datum": value}}, color=NEUTRAL, strokeDash=[4, 3])
    return rule | {"data": {"values": [{}]}}


def tooltip(*texts: str, **numbers: str) -> list[Spec]:
    """Show the fields in `texts` as they are, and those in `numbers` in the given format."""
    return [
        *({"field": field, "type": "nominal"} for field in texts),
        *({"field": field, "type": "quantitative", "format": form} for field, form in numbers.items()),
    ]


def rows_high(rows: int, step: int = 28) -> Spec:
    return {"height": {"step": step if rows <= 16 else 18}}


def five_numbers(values: Any, tails: float = 0) -> dict[str, float]:
    """A box and its whiskers, which leave out the share `tails` at each end."""
    quantiles = np.quantile(values, [tails, 0.25, 0.5, 0.75, 1 - tails])
    return dict(zip(FIVE_NUMBERS, quantiles.tolist(), strict=True))


def boxes(title: str | None, encoding: Spec, size: int = 14) -> Spec:
    """Horizontal box plots of rows that hold `FIVE_NUMBERS`."""
    spans = {"least": "most", "lower": "upper"}
    whisker, box = ({"x": number(start, title), "x2": {"field": end}} for start, end in spans.items())
    return {
        "encoding": encoding | {"tooltip": tooltip(**dict.fromkeys(FIVE_NUMBERS, ".4~g"))},
        "layer": [
            layer("rule", whisker),
            layer("bar", box, size=size, opacity=0.45),
            layer("tick", {"x": number("median", title)}, size=size + 4, thickness=3, opacity=1),
        ],
    }


def bars(names: Sequence[str], title: str, colour: str, form: str) -> Spec:
    """Horizontal bars of rows that hold `name` and `value`."""
    encoding = {
        "y": category("name", names),
        "x": number("value", title, zero=True) | {"axis": {"format": form, "tickCount": 6}},
        "tooltip": tooltip("name", value=form),
    }
    return layer("bar", encoding, color=colour) | rows_high(len(names), 22)


def small_multiples(field: str, order: Sequence[str], chart: Spec, *, free: str) -> Spec:
    """`chart` once for each value of `field`, each with its own scale on the `free` axes."""
    header = {"labelLimit": LABEL_WIDTH, "labelPadding": 4, "labelFontWeight": "bold"}
    columns = 2 if len(order) in (1, 2, 4) else 3
    return {
        "facet": {"field": field, "type": "nominal", "sort": list(order), "title": None, "header": header},
        "columns": columns,
        "spacing": {"row": 16, "column": 32},
        "spec": chart | {"width": 660 // columns},
        "resolve": {"scale": dict.fromkeys(free, "independent")},
    }


def shade(field: str, title: str | None, legend: Spec | None, **scale: Any) -> Spec:
    """A number shown as a colour."""
    scale = {"zero": False, "range": GRADIENT, **scale}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "legend": legend}
