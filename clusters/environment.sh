# shellcheck shell=bash
# What every process on a node needs. Source it. It must print nothing, or rsync to the node breaks.
PATH="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.venv-cluster/bin:$PATH"
export PATH

# Join the cluster, or fail if it is down. Without this a study would start a private Ray beside it.
export RAY_ADDRESS=auto
export RAY_AUTH_MODE=token

# With only the first of these, the head still sends one report.
export RAY_USAGE_STATS_ENABLED=0
export RAY_USAGE_STATS_REPORT_URL=disabled
