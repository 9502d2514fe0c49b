#!/usr/bin/env bash
#SBATCH --job-name=pavesearch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#
# Starts Ray on the job's nodes, runs one script on it, and ends with the script's status.
# From the root of a checkout that every node can see:
#   sbatch [--nodes=N] [--gpus-per-node=N] clusters/slurm.sh experiments/NAME.py DATA [FLAG...]
# The nodes are taken whole, because Ray uses fixed ports and counts every CPU that it can see.
set -euo pipefail

if [[ $# -eq 0 || ! -f clusters/environment.sh ]]; then
    echo "Usage, from the root of the checkout: sbatch clusters/slurm.sh SCRIPT [ARGUMENT...]" >&2
    exit 2
fi
[[ -x .venv-cluster/bin/pavesearch ]] || bash clusters/install.sh
source clusters/environment.sh

# The token is this job's alone, and is never written to disk.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_ADDRESS=$SLURMD_NODENAME:6379 RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID

# A head that finds no launcher file in its home folder probes cloud metadata addresses.
head_home=$(mktemp -d)
trap 'rm -r "$head_home"' EXIT
echo '{}' >"$head_home/ray_bootstrap_config.yaml"

# Slurm ends these steps with the job. `ray stop` would also kill this account's other Ray processes.
srun --cpu-bind=none --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" env HOME="$head_home" \
    ray start --head --block --port=6379 --include-dashboard=false &
until [[ -f $RAY_TMPDIR/ray/ray_current_cluster ]]; do
    kill -0 $! # fails the job if the head could not start
    sleep 0.5
done
if ((SLURM_JOB_NUM_NODES > 1)); then
    workers=$((SLURM_JOB_NUM_NODES - 1))
    srun --cpu-bind=none --nodes=$workers --ntasks=$workers --exclude="$SLURMD_NODENAME" \
        ray start --block --address="$RAY_ADDRESS" &
fi

# A study refuses a GPU that no node has yet, so wait for all of them.
timeout --verbose 600 python - <<'PYTHON' &
import os, time, ray

ray.init(logging_level="ERROR")
while sum(node["Alive"] for node in ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(0.5)
PYTHON
wait -n # for that, or for a node that fails

python "$@"
