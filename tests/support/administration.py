# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the RDMA core or an administrator can do to a registered device.

Each action takes a Subject that is under traffic. It leaves its effect in
place for the reset and the unbind that follow, and says how to undo it then.
"""

import shlex

import mads
from fabric import SERVER, eventually
from faults import PATIENCE

UNSUPPORTED = "not supported|Invalid argument"
CLIENTS = ("ib_ipoib ib_srp ib_srpt ib_iser ib_isert nvme_rdma nvmet_rdma "
           "rpcrdma rds_rdma")

# After going through the ports, a batch of rdma's asks for one past the last.
DUMPS = """rdma -dd -b - <<END
dev show $DEVICE
resource show $DEVICE
$(for kind in cq srq mr pd ctx; do echo resource show $kind dev $DEVICE; done)
link show $DEVICE/1
resource show qp link $DEVICE
resource show cm_id
END"""
RAW_DUMPS = """rdma -f -r -j -b - <<END
resource show qp link $DEVICE/1
$(for kind in cq srq mr; do echo resource show $kind dev $DEVICE; done)
END"""
STATISTICS = """rdma -f -b - <<END
statistic show
statistic qp show
statistic qp mode
statistic mode
statistic mode supported
statistic show mr
END"""
READ_SYSFS = """cd /sys/bus/pci/devices/$ADDRESS &&
grep -rs '' infiniband* msi_irqs config current_link_* \
    --exclude='[1-9][0-9]' --text"""

CGROUP = "/tmp/cgroups/job"
MAKE_CGROUP = f"""set -e
mkdir -p /tmp/cgroups
mount -t cgroup2 none /tmp/cgroups
echo +rdma >/tmp/cgroups/cgroup.subtree_control
mkdir {CGROUP}"""
JOIN_CGROUP = f"echo $$ >{CGROUP}/cgroup.procs &&"

SUBNET_MANAGER = """set -e
gid=$(tr -d : </sys/class/infiniband/$DEVICE/ports/1/gids/0)
# Otherwise it would keep the port's LID for the other card.
export OSM_CACHE_DIR=$(mktemp -d)
exec opensm --guid 0x${gid:16} --timeout 2000"""
SERVE = f"""set -e
cd /sys/bus/pci/devices/$ADDRESS/net
for link in *; do [ $(<$link/dev_port) != 0 ] || break; done
ip address add {SERVER}/24 dev $link
ip link set $link up
until [ $(<$link/carrier) = 1 ]; do sleep 0.5; done

mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/nvmet
mkdir subsystems/disk ports/1
echo 1 >subsystems/disk/attr_allow_any_host
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo {SERVER} >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $PWD/subsystems/disk ports/1/subsystems/disk

cd ../target
mkdir -p core/rd_mcp_0/disk
echo rd_pages=256 >core/rd_mcp_0/disk/control
echo 1 >core/rd_mcp_0/disk/enable
gid=$(tr -d : </sys/class/infiniband/$DEVICE/ports/1/gids/0)
portal=srpt/0x$gid/tpgt_1
acl=$portal/acls/0x0000000000000000${{gid:16}}
mkdir -p $portal/lun/lun_0 $acl/lun_0
ln -s $PWD/core/rd_mcp_0/disk $portal/lun/lun_0/disk
ln -s $PWD/$portal/lun/lun_0 $acl/lun_0/disk
echo 128 >$portal/attrib/srp_sq_size
echo 1 >$portal/enable

id=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
id=${{id#0x}}
echo id_ext=$id,ioc_guid=$id,service_id=$id,dgid=$gid,pkey=ffff,\
ch_count=1,queue_size=8 >/sys/class/infiniband_srp/srp-$DEVICE-1/add_target
until [ -b /dev/sda ]; do sleep 0.5; done"""
STOP_SERVING = """cd /sys/kernel/config
rm nvmet/ports/1/subsystems/disk target/srpt/*/tpgt_1/{acls/*,lun}/lun_0/disk
rmdir nvmet/{ports/1,subsystems/disk} \
    target/srpt/0x*/{tpgt_1/{acls/*/{lun_0,},lun/lun_0,},} target/srpt \
    target/core/rd_mcp_0/{disk,}
cd / && umount /sys/kernel/config"""
CHECK_DISK = """head -c 256K /dev/urandom >/tmp/written
while dd if=/tmp/written of=/dev/sda bs=64K oflag=direct conv=nocreat &&
    dd if=/dev/sda bs=32K count=8 iflag=direct | cmp - /tmp/written
do echo same; done"""


def add_namespace(subject, name="box"):
    subject.outside(f"ip netns add {name}")
    subject.undo(f"[ ! -e /run/netns/{name} ] || ip netns delete {name}")


def make_exclusive(subject):
    """The mode cannot change until the last namespace has quite gone."""
    change = "until rdma system set netns {}; do sleep 0.2; done"
    subject.outside(change.format("exclusive"))
    subject.undo(change.format("shared"))


def shared_namespaces(subject):
    add_namespace(subject)
    subject.refuses("rdma dev set $DEVICE netns box", "not supported")
    subject.refuses("rdma system set netns exclusive", "busy")
    subject.add_user("exec ip netns exec box")
    subject.meanwhile("unshare --net rdma link show")


def exclusive_namespace(subject):
    """A move removes every client and adds it again, built in or not."""
    make_exclusive(subject)
    add_namespace(subject)
    with subject.leaving_for("box"):
        subject.run("rdma dev set $DEVICE netns box")
    assert subject.name not in subject.outside("rdma dev show").stdout


def there_and_back(subject):
    exclusive_namespace(subject)
    subject.outside("ip netns attach home 1")
    subject.undo("ip netns delete home")
    with subject.leaving_for(None):
        subject.run("rdma dev set $DEVICE netns home")


def namespace_ends(subject):
    """It lasts as long as its processes, so the last one is killed."""
    exclusive_namespace(subject)
    subject.outside("ip netns delete box")
    subject.traffic.kill()
    subject.namespace = None
    eventually(subject.is_registered, PATIENCE)
    subject.start_traffic()


def rename(subject, name="a" * 19):
    """The kernel takes 63 characters, but libibumad only 19."""
    subject.run(f"rdma dev set $DEVICE name {'b' * 63} && "
                f"rdma dev set {'b' * 63} name $DEVICE")
    other = f"mthca{1 - subject.card.index}"
    subject.refuses(f"rdma dev set $DEVICE name {other}", "exists")
    subject.run(f"rdma dev set $DEVICE name {shlex.quote(name)}")
    subject.name = name
    assert subject.is_registered()


def rename_like_a_pattern(subject):
    """To ib_register_device(), a name with % in it is a format."""
    rename(subject, "ib%d%s")


def settings(subject):
    for value in "on", "off", "on":
        subject.run(f"rdma dev set $DEVICE adaptive-moderation {value}")
    subject.run("rdma system set privileged-qkey on")
    subject.undo("rdma system set privileged-qkey off")
    subject.refuses("rdma link delete $DEVICE", UNSUPPORTED)
    subject.refuses("rdma dev add smi0 type SMI parent $DEVICE", UNSUPPORTED)
    subject.refuses("rdma dev delete $DEVICE", UNSUPPORTED)


def resource_dumps(subject):
    shown = subject.run(DUMPS).stdout
    for detail in "hw_qpn", "hw_cqn", "hw_srqn", "mtt_entries", "busy-user":
        assert detail in shown
    subject.refuses(RAW_DUMPS, UNSUPPORTED)
    subject.meanwhile(DUMPS)
    subject.meanwhile(RAW_DUMPS)


def counters(subject):
    """The card has the standard port counters, and none for a QP."""
    for command in ("qp set link $DEVICE/1 auto type on",
                    "qp bind link $DEVICE/1 lqpn 1",
                    "set link $DEVICE/1 optional-counters none"):
        subject.refuses(f"rdma statistic {command}", UNSUPPORTED)
    read = "grep . /sys/class/infiniband/$DEVICE/ports/*/counters/*"
    assert "2/counters/port_xmit_data:" in subject.run(read).stdout
    subject.run(f"perfquery -t 20000 -C $DEVICE -P 1 --Reset_only "
                f"--m_key 0x{mads.M_KEY.hex()} {mads.LID} 1")
    subject.refuses(STATISTICS, UNSUPPORTED)
    subject.meanwhile(STATISTICS)
    subject.meanwhile(read)


def cgroup(subject, limits=(0, 5)):
    def limit(text):
        subject.run(f"echo $DEVICE {text} >{CGROUP}/rdma.max")

    def assert_uncharged():
        eventually(lambda: f"{subject.name} hca_handle=0 hca_object=0"
                   in subject.run(f"cat {CGROUP}/rdma.current").stdout)

    subject.outside(MAKE_CGROUP)
    subject.undo(f"rmdir {CGROUP} && umount /tmp/cgroups")
    for objects in limits:
        limit(f"hca_handle=1 hca_object={objects}")
        subject.refuses(f"{JOIN_CGROUP} exec busy-user -d $DEVICE --kill 1",
                        "temporarily unavailable")
        assert_uncharged()
    limit("hca_object=max")
    subject.add_user(f"{JOIN_CGROUP} exec")
    subject.refuses(f"{JOIN_CGROUP} ibv_devinfo -d $DEVICE", "Failed to open")


def cgroup_at_each_limit(subject):
    """A user makes more objects than this, and is refused each in turn."""
    cgroup(subject, range(12))


def sysfs(subject):
    subject.run("""set -e
        cd /sys/class/infiniband/$DEVICE
        printf %0100d 7 >node_desc
        echo change >uevent
        echo auto >device/power/control
        echo 1 >/sys/module/ib_mthca/parameters/fw_cmd_doorbell""")
    subject.undo("echo 0 >/sys/module/ib_mthca/parameters/fw_cmd_doorbell && "
                 "echo on >/sys/bus/pci/devices/$ADDRESS/power/control")
    subject.refuses("echo 0 >/sys/bus/pci/devices/$ADDRESS/enable", "busy")
    shown = subject.run(READ_SYSFS, check=False).stdout
    assert "hca_type:MT2" in shown and f"node_desc:{'0' * 64}\n" in shown
    subject.meanwhile(READ_SYSFS)
    subject.meanwhile("echo busy >/sys/class/infiniband/$DEVICE/node_desc")


def cpu_comes_and_goes(subject):
    subject.outside("""set -e
        echo 1 >/sys/devices/system/cpu/cpu1/online
        for irq in /sys/bus/pci/devices/$ADDRESS/msi_irqs/*; do
            list=/proc/irq/${irq##*/}/smp_affinity_list
            [ ! -e $list ] || echo 1 >$list
        done""")
    subject.traffic.assert_flowing()
    subject.outside("echo 0 >/sys/devices/system/cpu/cpu1/online")


def devlink(subject):
    reporter = subject.card.reporter
    questions = f"""devlink -b - <<END
dev info pci/$ADDRESS
health show {reporter}
health diagnose {reporter}
health dump clear {reporter}
health dump show {reporter}
health set {reporter} grace_period 0 auto_dump true
END"""
    shown = subject.outside(questions).stdout
    assert "board.id" in shown and "running" in shown
    for command in "dev reload pci/$ADDRESS", f"health test {reporter}":
        subject.refuses(f"devlink {command}", "not supported")
    subject.meanwhile(questions)


def removal_from_the_bus(subject):
    with subject.leaving_for(None):
        subject.outside("echo 1 >/sys/bus/pci/devices/$ADDRESS/remove && "
                        "echo 1 >/sys/bus/pci/rescan")


def clients(subject, names=CLIENTS):
    subject.outside(f"modprobe -a {names} && rmmod {names} && "
                    f"modprobe -a {names}", PATIENCE)
    subject.undo(f"rmmod {names}")


def network_and_disk_clients(subject):
    clients(subject, "ib_ipoib ib_srp")


def clients_at_work(subject):
    """The card serves a disk to itself. NVMe's host needs more than it has."""
    clients(subject, f"{CLIENTS} sd_mod")
    subject.forget_key()
    subject.beside(SUBNET_MANAGER)
    subject.outside(SERVE, PATIENCE)
    subject.undo(STOP_SERVING)
    subject.refuses(f"echo transport=rdma,traddr={SERVER},trsvcid=4420,"
                    "nqn=disk >/dev/nvme-fabrics", "write error")
    subject.beside(CHECK_DISK, "same")
    subject.beside(f"exec rping -s -a {SERVER}")
    eventually(lambda: "rping" in subject.run("rdma res show cm_id").stdout)
    subject.beside(f"exec stdbuf -oL rping -c -a {SERVER} -V -v", "ping data")


def management_modules(subject):
    """The driver needs ib_uverbs, so that one must refuse to go."""
    names = "ib_umad rdma_ucm rdma_cm ib_cm"
    with subject.without_umad():
        subject.outside(f"modprobe -a {names} && rmmod {names} && "
                        f"modprobe -a {names}")
    subject.refuses("rmmod ib_uverbs", "in use")
    subject.meanwhile("rmmod rdma_ucm rdma_cm ib_cm; modprobe rdma_ucm")
