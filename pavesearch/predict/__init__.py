"""Saved models, and their use on patches, tables and whole photos. Nothing here needs Ray."""
