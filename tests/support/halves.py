# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Finding out which driver and provider a guest really used."""

OURS = ("ng", "ng")
STOCK = ("stock", "stock")

# One boot for both modes: node 0's card is mem-free, and node 1's is not.
PAIR = dict(nodes=2, card="arbel", peer_card="tavor")
STOCK_PAIR = PAIR | dict(driver="stock", provider="stock")


def driver_in_use(node):
    """The kernel marks the loaded module O if it was built out of tree."""
    module, taint = node.run(
        "cd /sys/class/infiniband/mthca0/device/driver/module && "
        "basename $(pwd -P) && cat taint").stdout.split("\n")[:2]
    assert module == "ib_mthca"
    return "ng" if "O" in taint else "stock"


def provider_of(node, trace):
    """The provider named in an LD_DEBUG=libs trace, which is then removed."""
    [library] = set(node.run(
        rf"sed -n 's/.*calling init: \(.*libmthca.*\)/\1/p' {trace}.* | "
        f"xargs readlink -f; rm {trace}.*").stdout.split())
    return "ng" if library.startswith("/opt/mthca-ng/") else "stock"
