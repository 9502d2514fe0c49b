"""The broadest description that needs no pretrained weights."""

from pavesearch.features.dark_lines import DarkLines
from pavesearch.features.join import Join
from pavesearch.features.lbp import Lbp
from pavesearch.features.patterns import Patterns
from pavesearch.features.pooled_scattering import PooledScattering
from pavesearch.features.sealed import Sealed


class Texture(Join):
    name = "texture"

    def __init__(self) -> None:
        super().__init__(Patterns(), Sealed(), DarkLines(), PooledScattering(), Lbp())
