# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Invented topologies, which ibsim reads too. DUMP is a fabric of current
devices, as ibnetdiscover would print it. RACKS includes the file "rack"."""

RACK = """Hca 2 "host"
[1] "top"[1] s=2

Switch 8 "top"
[1] "host"[1] s=2
@[7] "up"
@[8] "across"

"""
RACKS = """hcaguids=0x5000
switchguid=0x200000
module="east"
include "rack"
switchguids+0x100
module = "west"
include "rack"
do Link "@across" "east@across"
module=""

Switch 4 "core"
[1] "east@up"
[2] "west@up" w=1

do Guid "west#host" 0x77
do PerformanceSet "core"[2] PortRcvErrorDetails.PortMalformedPacketErrors=0x10
do Error "east#host"[1] 0
do Error "west#top"[8] 3 25
"""

# The description, GUID, LID, device ID and number of ports
NODES = {"leaf0": (0xa000, 10, 0xd2f2, 65), "leaf1": (0xb000, 11, 0xd2f0, 41),
         "spine": (0xc000, 12, 0xcb20, 36),
         "alpha mthca0": (0x100, 1, 0x6282, 2),
         "beta mlx5_0": (0x200, 21, 0x1021, 1),
         "gamma mlx5_0": (0x300, 22, 0x101b, 1),
         "delta mlx4_0": (0x400, 23, 0x1003, 2),
         "Mellanox Technologies Aggregation Node": (0x500, 24, 0xcf09, 1)}
CABLES = [("leaf0", 1, "alpha mthca0", 1, "4xDDR"),
          ("leaf0", 2, "beta mlx5_0", 1, "4xNDR"),
          ("leaf0", 33, "spine", 1, "4xEDR"),
          ("leaf0", 34, "leaf1", 34, "4xHDR"),
          ("leaf0", 65, "Mellanox Technologies Aggregation Node", 1, "4xNDR"),
          ("leaf1", 1, "gamma mlx5_0", 1, "2xHDR"),
          ("leaf1", 33, "spine", 2, "4xEDR"),
          ("spine", 3, "delta mlx4_0", 1, "4xFDR"),
          ("spine", 4, "delta mlx4_0", 2, "4xFDR10")]


def is_switch(name):
    return NODES[name][3] > 2


def id_of(name):
    return f'"{"S" if is_switch(name) else "H"}-{NODES[name][0]:016x}"'


def lid(name, port):
    return NODES[name][1] + 10 * (port == 2 and not is_switch(name))


def _port_guid(name, port):
    return "" if is_switch(name) else f"({NODES[name][0] + port:x}) "


def _record(name):
    guid, _, device, ports = NODES[name]
    lines = ["vendid=0x2c9", f"devid={device:#x}", f"sysimgguid={guid:#x}"]
    if is_switch(name):
        lines += [f"switchguid={guid:#x}({guid:x})",
                  f'Switch\t{ports} {id_of(name)}\t\t# "{name}" enhanced port '
                  f"0 lid {lid(name, 0)} lmc 0"]
    else:
        lines += [f"caguid={guid:#x}",
                  f'Ca\t{ports} {id_of(name)}\t\t# "{name}"']
    for a, i, b, j, rate in CABLES:
        for near, port, far, far_port in (a, i, b, j), (b, j, a, i):
            own = f"lid {lid(near, port)} lmc 0 " * (not is_switch(near))
            lines += [f"[{port}]{_port_guid(near, port)}\t{id_of(far)}"
                      f"[{far_port}]{_port_guid(far, far_port)}\t\t# {own}"
                      f'"{far}" lid {lid(far, far_port)} {rate}'
                      ] * (near == name)
    return "\n".join(lines) + "\n\n"


DUMP = "".join(map(_record, NODES))


def wiring(fabric):
    """Each cable once, with its rate unless it waits for a guest"""
    members = {member.guid: member for member in fabric.members()}
    return {(near.description, near.guid, port, far.description, far.guid,
             end.far_port, end.rate if end.state > 1 else None)
            for near in members.values() for port, end in near.cables.items()
            for far in [members[end.far_guid]] if near.index < far.index}
