# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""iPXE has its own driver for the mem-free cards, written against silicon."""

import pytest

from console_guest import ConsoleGuest
from fabric import CLIENT, SERVER
from launcher import machine

# Node 1's first interface is the Ethernet side link.
SCRIPT = f"""#!ipxe
:retry
dhcp net1 || goto retry
ping --count 5 ${{next-server}}
kernel http://${{next-server}}/vmlinuz console=ttyS0 loglevel=5 panic=-1
initrd tftp://{SERVER}/initrd
boot
"""

SERVE = f"""set -e
mkdir -p /tmp/boot /tmp/initrd
cp /boot/vmlinuz-* /tmp/boot/vmlinuz
cd /tmp/initrd
cp $(command -v busybox) .
printf '#!/busybox sh\\necho Linux is up\\necho status 0\\nread\\n' >init
chmod +x init
find . | cpio --quiet -o -H newc >/tmp/boot/initrd

modprobe ib_ipoib
ip address add {SERVER}/24 dev ib0
ip link set ib0 up
busybox httpd -h /tmp/boot
dnsmasq --port=0 --interface=ib0 --user=root --leasefile-ro --no-ping \\
    --dhcp-range={CLIENT},{CLIENT} --dhcp-broadcast \\
    --enable-tftp --tftp-root=/tmp/boot"""


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2, cpus=1, leave_peer=True, bring_up=False)
@pytest.mark.parametrize("card", ["arbel", "sinai"])
def test_ipxe_boots_linux_over_infiniband(nodes, card, tmp_path):
    (tmp_path / "script").write_text(SCRIPT)
    # The BIOS copies the screen to this serial port.
    (tmp_path / "port").write_bytes((0x3f8).to_bytes(2, "little"))
    with ConsoleGuest(
            nodes, "x86_64",
            [*machine.board(nodes.config),
             "-kernel", "/usr/lib/ipxe/ipxe.lkrn",
             "-initrd", "/in/ipxe/script", "-fw_cfg",
             "name=etc/sercon-port,file=/in/ipxe/port"],
            {"/in/ipxe": tmp_path},
            # These are rules that only our driver has promised to keep.
            ("strict-commands=off", "strict-queues=off")) as guest:
        nodes.bring_up()
        nodes[0].run(SERVE)
        console = guest.wait()
    # The first ping may time out while the path is looked up.
    assert console.count(f"bytes from {SERVER}") >= 3
    assert "Linux is up" in console
