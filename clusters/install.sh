#!/usr/bin/env bash
# Usage: install.sh [VERSIONS]
# Installs this checkout into .venv-cluster, and lists the libraries' versions in .venv-cluster.txt.
# Given the head's list as VERSIONS, it installs the same ones: a node that joins next month must score alike.
set -euo pipefail

# Ray refuses a node whose Python differs from the head's, even in the last number. uv fetches it if need be.
python=${PAVESEARCH_PYTHON:-3.11.7}

cd "$(dirname "$0")/.."
exec 9>.venv-cluster.lock
flock 9 # nodes may share one home folder

if [[ ! -x .venv-uv/bin/uv ]]; then
    python3 -m venv .venv-uv
    .venv-uv/bin/pip install --quiet uv
fi
if [[ $(.venv-cluster/bin/python --version 2>/dev/null) != "Python $python" ]]; then
    .venv-uv/bin/uv venv --clear --python "$python" .venv-cluster
fi
# boto3 is for the autoscaler on AWS.
.venv-uv/bin/uv pip install --python .venv-cluster --compile-bytecode ${1:+--constraint "$1"} --editable '.[bench]' boto3
[[ $# -gt 0 ]] || .venv-uv/bin/uv pip freeze --python .venv-cluster --exclude-editable >.venv-cluster.txt
