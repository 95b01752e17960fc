# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running the workload in a guest that has all four cards."""

import re
import time
from dataclasses import replace

from bench.variant import Variant
from launcher import Failure, cluster
from launcher.node import Node
from launcher.ping import until_answered

from .kernel_consumer import module

CARDS = ("tavor", "arbel-compat", "arbel", "sinai")
LOG = "told.log"

USUAL = Variant(
    # Part of this memory lies above 4 GiB, and its size sets that of the MTT.
    cards=len(CARDS), memory=3072, bring_up=False,
    card_options=(*(f"card{index}.type={card}"
                    for index, card in enumerate(CARDS)), "card0.bridge=on"),
    qemu_options=("-trace", f"enable=infinihost_told,file=/out/{LOG}"),
    kernel_options=(
        # Stock leaves parts of some mailboxes as the allocator gave them.
        "init_on_alloc=1",
        # See PROBE.
        "irqaffinity=0",
        # IPv6 joins groups and sends on timers of its own.
        "ipv6.disable=1", "hugepages=1"))

# The paths that the usual cards and parameters leave untrodden. A BAR of
# 4 GiB can lie only above 4 GiB.
UNUSUAL = replace(
    USUAL, module_options=("msi_x=0", "tune_pci=1", "fw_cmd_doorbell=1",
                           "fast_reg=1"),
    card_options=(*USUAL.card_options, "card0.hide-ddr=on",
                  "card1.ddr-size=4G", "card2.ddr-size=128M",
                  "card2.checksum-offload=on",
                  *(f"card{index}.partner-port=2"
                    for index, card in enumerate(CARDS) if card != "sinai")))

SETUPS = {"usual": USUAL, "unusual": UNUSUAL,
          "proven": replace(USUAL, module_options=("proven_only=1",))}

# Stock gives its test interrupt 100 ms, which a busy host can keep another
# CPU waiting for. On the CPU that takes the interrupt there is no such race.
PROBE = """
modprobe -a ib_uverbs ib_umad
taskset -c 0 modprobe ib_mthca "$@"
test "$(ls /sys/class/infiniband | wc -l)" = 4"""

# These scripts' arguments are the folders of the ports that have a partner.
MANAGE = """
for port; do
    read -r gid <$port/gids/0
    gid=${gid//:/}
    mkdir /tmp/$gid
    OSM_CACHE_DIR=/tmp/$gid OSM_TMP_DIR=/tmp/$gid setsid -f opensm \
        --guid 0x${gid:16} --timeout 10000 --sweep 0 --log_file /dev/null \
        >/dev/null 2>&1 </dev/null
done
for port; do
    until grep -q ACTIVE $port/state; do sleep 0.2; done
done
while grep -qsx 1 /sys/module/ib_mthca/parameters/fast_reg &&
    grep -q 'nop-wqe untried' /sys/kernel/debug/ib_mthca/*.?; do
    sleep 0.2
done"""

# Without fast registration, a process's region stands in.
REGISTRATION = """
step() { for step; do echo $step >/sys/kernel/debug/stale-keys; done; }
insmod /share/stale-keys.ko
cd /sys/module/stale_keys/parameters
for device; do
    printf %s ${device%:*} >device_name
    echo ${device#*:} >port_num
    step open_owner
    if grep -qsx 1 /sys/module/ib_mthca/parameters/fast_reg; then
        step open_region register_region post_invalidation \\
            invalidation_completes deregister
    else
        trace-workload yardstick $device
    fi
    step rig_close
done"""

# Each port talks to a child interface of its own, in another namespace.
IPOIB = """
modprobe ib_ipoib
ip netns add far
for port; do
    for parent in $port/../../device/net/*; do
        (($(<$parent/dev_port) + 1 != ${port##*/})) ||
            parents+=("${parent##*/}")
    done
done
for n in "${!parents[@]}"; do
    echo "link add link ${parents[n]} name far$n type ipoib"
    echo "link set far$n netns far"
    echo "address add 198.51.100.$((4 * n + 1))/30 dev ${parents[n]}"
done | ip -batch -
for n in "${!parents[@]}"; do
    echo "address add 198.51.100.$((4 * n + 2))/30 dev far$n"
done | ip -netns far -batch -

set_all() {
    printf "link set %s $*\n" "${parents[@]}" | ip -batch -
    printf "link set far%s $*\n" "${!parents[@]}" | ip -netns far -batch -
}
for mode in datagram connected; do
    set_all type ipoib mode $mode
    set_all up
    for n in "${!parents[@]}"; do
        """ + until_answered("-q -c 2 198.51.100.$((4 * n + 2))", 200) + """ &
    done
    for _ in "${parents[@]}"; do wait -n; done
    set_all down
done
modprobe -r ib_ipoib"""

# The managers would take seconds to leave in good order.
DISMISS = """
kill -KILL $(busybox pidof opensm)
is_sm=0x2
for port; do
    while (($(<$port/cap_mask) & is_sm)); do sleep 0.1; done
done"""

# Stock closes its ports after it has unregistered the device. If one was
# active, the core then queries it at some point of the rest of the unload.
UNPLUGGED = """
while grep -q ACTIVE /sys/class/infiniband/*/ports/*/state; do
    sleep 0.1
done"""

RESTARTED = """
for port; do
    card=${port%/ports/*}/device
    until [ -e $card/infiniband_verbs ] && [ -e $card/infiniband_mad ]; do
        sleep 0.1
    done
done"""
PATIENCE_SECONDS = 600

# Stock restarts a card from a WQ_MEM_RECLAIM queue, and so flushes the RDMA
# core's ordinary one from there. Linux warns if that has work at the time,
# such as another card's fatal event.
STOCKS_FLUSH = re.compile(
    r".*the kernel warned:\n.* check_flush_dependency.*\n"
    r"(.*\n)*.* Workqueue: mthca_catas ")


def _shell(script: str, *arguments: str) -> list[str]:
    return ["bash", "-ec", script, "bash", *arguments]


def _by_card(log: str) -> str:
    """Name each line's card. An MT23108's bridge has its slot's name."""
    return "".join(
        f"{CARDS[int(index)]} {'bridge_' * (device == 'slot')}{rest}\n"
        for device, index, rest in re.findall(
            r"infinihost_told (card|slot)(\d) (.*)", log))


def _kill_cards(node: Node) -> None:
    """Returns once the driver has reset them all."""
    cards = range(len(CARDS))
    resets = [node.get("resets", card) for card in cards]
    for card in cards:
        node.set("catastrophic-error", 5, card)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(node.get("resets", card) == resets[card] for card in cards):
        if time.monotonic() > deadline:
            raise Failure("the driver has not reset a card that failed")
        time.sleep(0.1)


def unexcused(driver: str, complaints: list[str]) -> list[str]:
    """Those of a recovery's complaints that spoil the record."""
    return [text for text in complaints
            if driver != "stock" or not STOCKS_FLUSH.match(text)]


def configuration(setup: str, halves: str) -> Variant:
    """Stock has no proven_only, so one record of it serves two setups."""
    if (setup, halves) == ("proven", "stock"):
        setup = "usual"
    return replace(SETUPS[setup], driver=halves, provider=halves)


def record(config: Variant) -> str:
    """The model's record, with a line `step NAME` before each step's part."""
    config = replace(config, share=module(config.kernel).parent)
    with cluster.boot(config) as [node], open(node.work / LOG) as log:
        ports = [node.get("partner-port", card) for card in range(len(CARDS))]
        folders = [f"/sys/class/infiniband/mthca{card}/ports/{port}"
                   for card, port in enumerate(ports)]
        devices = [f"mthca{card}:{port}" for card, port in enumerate(ports)]
        steps = {
            "probe": _shell(PROBE, *config.module_options),
            "manage": _shell(MANAGE, *folders),
            **{name: ["trace-workload", name, *devices]
               for name in node.run(["trace-workload"]).stdout.split()
               if name != "yardstick"},
            "registration": _shell(REGISTRATION, *devices),
            "ipoib": _shell(IPOIB, *folders),
            "dismiss": _shell(DISMISS, *folders),
            "unplug": _shell(UNPLUGGED),
            "recovery": _shell(RESTARTED, *folders),
            "unload": ["modprobe", "-r", "ib_mthca"]}
        log.read()      # The BIOS and the PCI core, before any driver
        parts, unfinished = [], ""
        for name, command in steps.items():
            if name == "unplug":
                for card, port in enumerate(ports):
                    node.set(f"link{port}-up", False, card)
            elif name == "recovery":
                _kill_cards(node)
            node.run(command, timeout=PATIENCE_SECONDS)
            if name == "recovery":
                if faults := unexcused(config.driver, node.complaints()):
                    raise Failure("\n".join(faults))
            lines, _, unfinished = (unfinished + log.read()).rpartition("\n")
            parts.append(f"step {name}\n{_by_card(lines)}")
    return "".join(parts)
