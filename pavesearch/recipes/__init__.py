"""Ready-made studies, one file each."""

from pavesearch.plugins import Registry

RECIPES = Registry("recipe", {})
