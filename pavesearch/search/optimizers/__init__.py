"""One file per algorithm, holding only its rule."""
