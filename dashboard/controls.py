"""Widgets whose values live in the page's address, so that a view can be shared, and carry between pages.

Options are shown as plain text. Labels are Markdown, and so never hold a user's text.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st


@contextmanager
def in_address() -> Iterator[None]:
    """Afterwards the address names every choice on the page, defaults too: they change as studies arrive."""
    st.session_state.setdefault("remembered", {})
    on_page: dict[str, list[str]] = {}
    st.session_state["on_page"] = on_page
    yield
    if on_page != {key: st.query_params.get_all(key) for key in st.query_params}:
        st.query_params.from_dict(on_page)


def wanted(key: str) -> list[str]:
    return st.query_params.get_all(key) or st.session_state["remembered"].get(key, [])


def _keep(key: str, values: list[str]) -> None:
    st.session_state["remembered"][key] = values
    if values:
        st.session_state["on_page"][key] = values


def _on_change(key: str) -> None:
    value = st.session_state[key]
    values = value if isinstance(value, list) else [str(value)]
    st.session_state["remembered"][key] = st.query_params[key] = values


def _bound(key: str) -> dict[str, Any]:
    return {"key": key, "on_change": _on_change, "args": (key,)}


def _among(key: str, options: Sequence[Any]) -> list[Any]:
    by_text = {str(option): option for option in options}
    return [by_text[text] for text in dict.fromkeys(wanted(key)) if text in by_text]


def one_of(
    label: str,
    key: str,
    options: Sequence[Any],
    default: Any = None,
    show: Callable[[Any], str] = str,
    width: Any = "stretch",
) -> Any:
    st.session_state[key] = value = [*_among(key, options), options[0] if default is None else default][0]
    st.selectbox(label, options, format_func=show, width=width, **_bound(key))
    _keep(key, [str(value)])
    return value


def some_of(
    label: str, key: str, options: Sequence[str], placeholder: str, most: int | None = None
) -> list[str]:
    st.session_state[key] = values = _among(key, options)[:most]
    st.multiselect(label, options, placeholder=placeholder, max_selections=most, **_bound(key))
    _keep(key, values)
    return values


def one_along(label: str, key: str, options: Sequence[Any]) -> Any:
    """A slider that starts at its last option."""
    st.session_state[key] = value = [*_among(key, options), options[-1]][0]
    st.select_slider(label, options, **_bound(key))
    _keep(key, [str(value)])
    return value


def text(label: str, key: str, placeholder: str) -> str:
    st.session_state[key] = value = "".join(wanted(key)[:1])
    st.text_input(label, placeholder=placeholder, width=360, **_bound(key))
    _keep(key, [value] if value else [])
    return value
