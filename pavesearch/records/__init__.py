"""The study folder: its specification, journal and results. Nothing in it is ever unpickled."""

# In a stored split, each row holds the number of the fold that validates on it, or this.
TEST = -1
