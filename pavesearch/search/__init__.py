"""Search spaces and ask/tell optimizers, in plain NumPy."""

from pavesearch.search.driver import Search
from pavesearch.search.optimizer import Optimizer, setting
from pavesearch.search.registry import SEARCHERS, searcher_name
from pavesearch.search.space import Choice, Domain, Float, Int, Mask, Space

__all__ = [
    "SEARCHERS",
    "Choice",
    "Domain",
    "Float",
    "Int",
    "Mask",
    "Optimizer",
    "Search",
    "Space",
    "searcher_name",
    "setting",
]
