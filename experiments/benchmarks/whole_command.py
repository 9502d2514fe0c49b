"""Timing a command from outside, start-up included. Peers' environments import this too."""

import subprocess
import time


def timed(*command):
    """The seconds that it took, and what it printed."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - began, done.stdout
