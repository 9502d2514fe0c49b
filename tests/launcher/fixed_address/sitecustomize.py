"""Ray finds a node's address by looking up the route to a public one. On test machines it is told instead."""

import socket
import sys
from importlib.machinery import ExtensionFileLoader

LOOK_UP = "node_ip_address_from_perspective"
_execute = ExtensionFileLoader.exec_module


def fixed_address(address=None):
    return socket.gethostbyname(socket.gethostname())  # from the machine's own /etc/hosts


def holders():
    """Circular imports bind the function in other modules before its own has finished loading."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "ray"]
    return [module for module in modules if LOOK_UP in getattr(module, "__dict__", {})]


def assert_replaced():
    import ray.scripts.scripts

    assert {ray._raylet, ray._private.services} <= set(holders())
    assert all(getattr(module, LOOK_UP) is fixed_address for module in holders())


def _execute_and_replace(loader, module):
    _execute(loader, module)
    if module.__name__ == "ray._raylet":
        for holder in holders():
            setattr(holder, LOOK_UP, fixed_address)


ExtensionFileLoader.exec_module = _execute_and_replace
