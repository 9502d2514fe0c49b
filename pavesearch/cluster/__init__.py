"""Running work on Ray: connecting, the store, fair shares and the two engines."""
