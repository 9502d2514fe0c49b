"""Let this machine use a lab cluster that somebody else started: python clusters/connect.py clusters/lab.yaml

Ray's launcher knows a lab cluster only from a file that `ray up` leaves on the machine where it ran.
This writes that file. It contacts no machine, so it cannot disturb the cluster.
"""

import argparse
from pathlib import Path

import yaml
from ray.autoscaler._private.local.node_provider import LocalNodeProvider, record_local_head_state_if_needed
from ray.autoscaler._private.util import hash_launch_conf
from ray.autoscaler.tags import TAG_RAY_LAUNCH_CONFIG


def record_head(launcher: dict) -> None:
    launch_hash = hash_launch_conf({}, launcher["auth"])
    provider = LocalNodeProvider(launcher["provider"], launcher["cluster_name"])
    record_local_head_state_if_needed(provider)
    # Without this tag, `ray up --no-restart` takes the head for outdated and restarts it.
    provider.set_node_tags(launcher["provider"]["head_ip"], {TAG_RAY_LAUNCH_CONFIG: launch_hash})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the launcher file that the cluster was started with")
    file = parser.parse_args().file
    try:
        launcher = yaml.safe_load(file.read_text())
        if launcher["provider"]["type"] != "local":
            parser.error(f"{file} is for a cloud, where Ray finds the head by itself.")
        record_head(launcher)
    except OSError as error:
        parser.error(f"Cannot use {error.filename}: {error.strerror}.")
    except (yaml.YAMLError, KeyError, TypeError):
        parser.error(f"{file} is not a complete launcher file. Compare it with clusters/lab.yaml.")
    print(f"`ray submit {file} SCRIPT -- ARGUMENTS` now goes to {launcher['provider']['head_ip']}.")


if __name__ == "__main__":
    main()
