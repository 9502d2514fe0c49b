"""Ready-made studies, one file each."""

from pavesearch.plugins import Registry

RECIPES = Registry(
    "recipe",
    {
        "sealed-cracks": "pavesearch.recipes.sealed_cracks:RECIPE",
        "deep-features": "pavesearch.recipes.deep_features:RECIPE",
        "crack-patterns": "pavesearch.recipes.crack_patterns:RECIPE",
        "scattering": "pavesearch.recipes.scattering:RECIPE",
        "ridgelet": "pavesearch.recipes.ridgelet:RECIPE",
        "best": "pavesearch.recipes.best:RECIPE",
    },
)
