"""The frame around every page."""

import os
from functools import partial
from pathlib import Path

import streamlit as st

from pavesearch.report.markup import stylesheet

from . import controls
from .layout import contained
from .screens import cluster, compare, data, model, predict, search, studies

HERE = Path(__file__).parent
SCREENS = {
    "Studies": studies,
    "Compare": compare,
    "Model": model,
    "Search": search,
    "Data": data,
    "Predict": predict,
}


def show_page(root: Path) -> None:
    st.set_page_config("pavesearch", layout="wide")
    screens = SCREENS | ({"Cluster": cluster} if os.environ.get("RAY_ADDRESS") else {})
    pages = [
        st.Page(partial(screen.page, root), title=title, url_path=title.lower(), default=screen is compare)
        for title, screen in screens.items()
    ]
    page = st.navigation(pages, position="top")
    st.html(f"<style>{stylesheet()}{(HERE / 'page.css').read_text()}</style>")
    with controls.in_address(), contained():
        page.run()
