# A cluster on AWS that grows with the waiting work. Fill in `ImageId`, then, from the root of the checkout:
#   ray up clusters/aws.yaml
# Credentials come from your AWS profile and ssh keys from ~/.ssh. docs/clusters.md has the rest.
cluster_name: pavesearch-aws
auth_mode: token

max_workers: 12
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  # Stop machines instead of deleting them: the head's disk holds the studies, and workers return installed.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 4 } # of 8; the rest are for the drivers and Ray itself
    node_config:
      InstanceType: m6i.2xlarge
      # Your region's "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04)", or a later one.
      # Ray's default image is Ubuntu 18.04, too old for current builds of torch.
      ImageId: &image ami-FILL-IN
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 200, VolumeType: gp3, Encrypted: true }
  cpu:
    min_workers: 0
    max_workers: 8
    resources: { CPU: 16 }
    node_config: { InstanceType: m6i.4xlarge, ImageId: *image, BlockDeviceMappings: *disk }
  gpu:
    min_workers: 0
    max_workers: 4
    resources: { CPU: 8, GPU: 1 }
    node_config: { InstanceType: g5.2xlarge, ImageId: *image, BlockDeviceMappings: *disk }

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
  # A new machine may still be running its own apt.
  - cloud-init status --wait; sudo apt-get update; sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv tmux
  - bash ~/pavesearch-checkout/clusters/set_up_shell.sh
head_setup_commands:
  - bash ~/pavesearch-checkout/clusters/install.sh
worker_setup_commands:
  - bash ~/pavesearch-checkout/clusters/install.sh ~/pavesearch-checkout/.venv-cluster.txt

head_start_ray_commands:
  - ray stop
  # `ray up` switches usage reports back on for this command.
  - >-
    ulimit -n "$(ulimit -Hn)";
    RAY_USAGE_STATS_ENABLED=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379"
