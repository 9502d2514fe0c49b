# A lab's own machines. Fill in `provider` and `auth`, then, from the root of the checkout:
#   ray up clusters/lab.yaml
# docs/clusters.md has the rest.
cluster_name: pavesearch-lab
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  # Each machine's CPUs and GPUs are found when Ray starts on it.
  worker_ips:
    - 192.0.2.11 # CPUs only
    - 192.0.2.12 # with GPUs

auth:
  ssh_user: pavesearch
  # This key is copied to the head, which starts the workers with it. Make one for this cluster alone.
  ssh_private_key: ~/.ssh/pavesearch_lab

# Named one by one: Ray reads every byte under a mount, even what rsync leaves out.
file_mounts:
  ~/pavesearch-checkout/clusters: clusters
  ~/pavesearch-checkout/dashboard: dashboard
  ~/pavesearch-checkout/pavesearch: pavesearch
  ~/pavesearch-checkout/pyproject.toml: pyproject.toml
  ~/pavesearch-checkout/README.md: README.md
rsync_exclude: [__pycache__]
cluster_synced_files: [~/pavesearch-checkout/.venv-cluster.txt]

setup_commands:
  - bash ~/pavesearch-checkout/clusters/set_up_shell.sh
head_setup_commands:
  - bash ~/pavesearch-checkout/clusters/install.sh
worker_setup_commands:
  - bash ~/pavesearch-checkout/clusters/install.sh ~/pavesearch-checkout/.venv-cluster.txt

head_start_ray_commands:
  - ray stop
  # `ray up` switches usage reports back on for this command.
  # Ray's second-generation autoscaler never starts the workers of a `local` provider.
  - >-
    ulimit -n "$(ulimit -Hn)";
    RAY_USAGE_STATS_ENABLED=0 RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379"
