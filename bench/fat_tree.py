# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two-level fat trees, in ibsim's dialect."""


def fat_tree(leaves: int, hosts_per_leaf: int, spines: int) -> str:
    """Adapters take the leaves in turn, so the first ones are far apart.

    A leaf has its hosts on its first ports, and then one for each spine.
    ibsim wants each cable listed at both of its ends.
    """
    lines = []
    for host in range(leaves * hosts_per_leaf):
        lines += ["", f'Hca 2 "host{host}"',
                  f'[1] "leaf{host % leaves}"[{host // leaves + 1}]']
    for leaf in range(leaves):
        lines += ["", f'Switch {hosts_per_leaf + spines} "leaf{leaf}"']
        lines += [f'[{port + 1}] "host{port * leaves + leaf}"[1]'
                  for port in range(hosts_per_leaf)]
        lines += [f'[{hosts_per_leaf + spine + 1}] "spine{spine}"[{leaf + 1}]'
                  for spine in range(spines)]
    for spine in range(spines):
        lines += ["", f'Switch {leaves} "spine{spine}"']
        lines += [f'[{leaf + 1}] "leaf{leaf}"[{hosts_per_leaf + spine + 1}]'
                  for leaf in range(leaves)]
    return "".join(f"{line}\n" for line in lines)
