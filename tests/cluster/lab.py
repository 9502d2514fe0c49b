"""A cluster of several nodes on loopback, joined by this process and open to its children."""

from contextlib import ExitStack

from pavesearch.cluster.connect import NAMESPACE, private_settings


class Lab(ExitStack):
    def __init__(self, nodes, cpus):
        super().__init__()
        self._nodes, self._cpus = nodes, cpus

    def __enter__(self):
        self.enter_context(private_settings())
        self.callback(self.stop)
        self.start()
        return self

    def start(self):
        import ray
        from ray.cluster_utils import Cluster

        self.cluster = Cluster(shutdown_at_exit=False)
        self.nodes = [self.add_node() for _ in range(self._nodes)]
        self.address = self.cluster.address
        ray.init(address=self.address, namespace=NAMESPACE, log_to_driver=False)

    def add_node(self, **resources):
        options = {"num_cpus": self._cpus, "object_store_memory": 100 * 2**20, "include_dashboard": False}
        return self.cluster.add_node(**options | resources, resources={"TPU": 0})

    def stop(self):
        import ray

        ray.shutdown()
        self.cluster.shutdown()
