"""Each figure and table, defined once. A function gives a list of blocks: empty with nothing to show."""
