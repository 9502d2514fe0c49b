"""Arms and stages, and the loop that runs them."""
