"""The study folder: its specification, journal and results. Nothing in it is ever unpickled."""
