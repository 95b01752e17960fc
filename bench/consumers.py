# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's storage consumers, set up between two guests.

The benchmark and the scenarios share these. Scripts find the two ends' IPoIB
addresses in $server and $client, and their GIDs in $server_gid and
$client_gid.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from launcher.node import Node

ANY_SERVER = """
modprobe brd rd_nr=3 rd_size=$((1 << 20))
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
cd /sys/kernel/config"""

NVME_TARGET = """
modprobe nvmet-rdma
disk=nvmet/subsystems/disk port=nvmet/ports/1
mkdir -p $disk/namespaces/1 $port
echo 1 >$disk/attr_allow_any_host
echo ${store:-/dev/ram0} >$disk/namespaces/1/device_path
echo 1 >$disk/namespaces/1/enable
echo rdma >$port/addr_trtype
echo ipv4 >$port/addr_adrfam
echo 0.0.0.0 >$port/addr_traddr
echo 4420 >$port/addr_trsvcid
ln -s $PWD/$disk $port/subsystems/"""

NVME_HOST = """
modprobe nvme-rdma
echo transport=rdma,traddr=$server,nqn=disk,reconnect_delay=2 \\
    >/dev/nvme-fabrics
until ls /dev/nvme?n1 2>/dev/null; do sleep 0.2; done"""

# What nfs-server.service does on a host that has systemd
NFS_DAEMONS = """
modprobe nfsd
mountpoint -q /proc/fs/nfsd || mount -t nfsd none /proc/fs/nfsd
mkdir -p /run/rpcbind
pidof -q rpc.mountd || {
    # This is the default only on a server with 4 GiB or more.
    echo $((1 << 20)) >/proc/fs/nfsd/max_block_size
    rpcbind
    rpc.nfsd -G 10 -L 10 4
    rpc.mountd
}"""

NFS_SERVER = NFS_DAEMONS + """
modprobe rpcrdma
grep -q rdma /proc/fs/nfsd/portlist || echo rdma 20049 >/proc/fs/nfsd/portlist
mkdir -p /srv/nfs
exportfs -o rw,no_root_squash,insecure,no_subtree_check $client:/srv/nfs"""

NFS_CLIENT = """
modprobe rpcrdma
mount -t nfs -o vers=3,nolock,proto=rdma,port=20049 $server:/srv/nfs /mnt
echo /mnt/file"""

LUN = """
backstore=$PWD/target/core/iblock_0/$ram
mkdir -p $backstore $portal/lun/lun_0
echo udev_path=/dev/$ram >$backstore/control
echo 1 >$backstore/enable
ln -s $backstore $portal/lun/lun_0/disk"""

ISCSI_NAME = "iqn.2026-12.invalid.mthca-ng:disk"
ISER_TARGET = f"""
modprobe -a ib_isert target_core_iblock
ram=ram1 portal=target/iscsi/{ISCSI_NAME}/tpgt_1{LUN}
echo 0 >$portal/attrib/authentication
echo 1 >$portal/attrib/generate_node_acls
echo 0 >$portal/attrib/demo_mode_write_protect
mkdir $portal/np/0.0.0.0:3260
echo 1 >$portal/np/0.0.0.0:3260/iser
echo 1 >$portal/enable"""

SCSI_DISK = """
until disk=$(ls /sys/class/$transport/*/device/target*/*/block 2>/dev/null) &&
    ls "/dev/${disk:-none}" 2>/dev/null; do sleep 0.2; done"""

ISER_INITIATOR = f"""
modprobe -a ib_iser sd_mod
echo InitiatorName={ISCSI_NAME}-user >/etc/iscsi/initiatorname.iscsi
mkdir -p /run/lock/iscsi
pidof -q iscsid || iscsid </dev/null &>/dev/null
node="iscsiadm -m node -T {ISCSI_NAME} -p $server -I iser"
$node -o new >&2
$node -o update -n 'node.conn[0].timeo.noop_out_interval' -v 0
$node -o update -n node.session.timeo.replacement_timeout -v 600
$node --login >&2
transport=iscsi_session{SCSI_DISK}"""

SRP_PORTAL = """
portal=target/srpt/0x$server_gid/tpgt_1
acl=$portal/acls/0x0000000000000000${client_gid:16}/lun_0"""

SRP_TARGET = f"""
modprobe -a ib_srpt target_core_iblock
ram=ram2{SRP_PORTAL}{LUN}
mkdir -p $acl
ln -s $PWD/$portal/lun/lun_0 $acl/disk
echo 1 >$portal/enable"""

SRP_STOP = f"""{SRP_PORTAL}
rm $acl/disk
rmdir $acl ${{acl%/*}}
rm $portal/lun/lun_0/disk
rmdir $portal/lun/lun_0 $portal ${{portal%/*}} target/core/iblock_0/ram2"""

SRP_INITIATOR = f"""
modprobe ib_srp fast_io_fail_tmo=off reconnect_delay=2
modprobe sd_mod
until target=$(ibsrpdm -c | grep dgid=$server_gid); do sleep 1; done
echo "$target,max_sect=2048" \\
    >/sys/class/infiniband_srp/srp-mthca0-1/add_target
transport=srp_host{SCSI_DISK}"""


@dataclass(frozen=True)
class Consumer:
    name: str
    serve: str
    store: str      # where the server keeps the data
    attach: str     # prints the last arguments for checked-io
    detach: str
    stop: str = ""  # only for a server that does not outlive a reset


NVME = Consumer(
    "NVMe", NVME_TARGET, "/dev/ram0", NVME_HOST,
    "for c in /sys/class/nvme/*; do echo 1 >$c/delete_controller; done")
NFS = Consumer("NFS", NFS_SERVER, "/srv/nfs/file", NFS_CLIENT, "umount /mnt")
ISER = Consumer("iSER", ISER_TARGET, "/dev/ram1", ISER_INITIATOR,
                "iscsiadm -m node --logoutall all")
SRP = Consumer("SRP", SRP_TARGET, "/dev/ram2", SRP_INITIATOR,
               "echo 1 >/sys/block/sd?/device/delete; rmmod ib_srp", SRP_STOP)
RDS = Consumer("RDS", "modprobe rds_rdma; checked-io serve $server /srv/rds",
               "/srv/rds", "modprobe rds_rdma; echo $client $server", ":")
CONSUMERS = NVME, NFS, ISER, SRP, RDS


def address(node: Node) -> str:
    return f"198.51.100.{node.number + 1}"


def _gid(node: Node) -> str:
    job = node.run(["cat", "/sys/class/infiniband/mthca0/ports/1/gids/0"])
    return job.stdout.strip().replace(":", "")


class Session:
    """One consumer between two nodes, which must have their addresses."""

    def __init__(self, consumer: Consumer, server: Node, client: Node) -> None:
        self.consumer, self.server, self.client = consumer, server, client
        self.path = ""
        self.started = f"/tmp/serving-{consumer.name}"
        self.prologue = (
            f"set -e; server={address(server)} client={address(client)} "
            f"server_gid={_gid(server)} client_gid={_gid(client)}\n")

    def serve(self, variables: str = "") -> None:
        """Does nothing if the server is running."""
        self.server.run(
            f"{self.prologue}[ ! -e {self.started} ] || exit 0\n{variables}"
            f"{ANY_SERVER}\n{self.consumer.serve}\n: >{self.started}")

    def stop(self) -> None:
        if self.consumer.stop:
            self.server.run(f"{self.prologue}{ANY_SERVER}\n"
                            f"{self.consumer.stop}\nrm {self.started}")

    def attach(self) -> None:
        job = self.client.run(self.prologue + self.consumer.attach)
        self.path = job.stdout.strip()

    def detach(self) -> None:
        self.client.run(self.prologue + self.consumer.detach)

    def command(self, verb: str, size: int, count: int, seed: int) -> str:
        return f"checked-io {verb} {size} {count} {seed} {self.path}"

    @contextmanager
    def attached(self) -> Iterator["Session"]:
        self.serve()
        self.attach()
        yield self
        self.detach()
        self.stop()
