# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The driver on other CPUs: it builds, keeps its barriers, and runs."""

import re
import subprocess

import pytest

import kunit
from console_guest import CrossGuest
from fabric import tcp
from launcher import builds, sandbox
from launcher.builds import TRIPLETS
from sources import DRIVER

COPY = "rsync -r --exclude={'.*',/build,/qemu} /src/ /tmp/build; cd /tmp/build"
MAKE = "make -s -C /in/kernel/headers M=/tmp/build -j$(nproc) W=1"


def with_kernel(arch, script):
    headers = builds.cross_kernel(arch, "headers")
    return subprocess.run(
        sandbox.command(["bash", "-ec", f"{COPY}\n{script}"], base="cross",
                        read={"/in/kernel": headers,
                              "/in/linux": builds.linux_source()}),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.full
@pytest.mark.parametrize("arch, machine", [
    ("i386", "Intel 80386"), ("arm64", "AArch64"), ("ppc64", "PowerPC64"),
    ("sparc64", "Sparc v9")])
def test_compiles_clean_of_sparse(arch, machine):
    result = with_kernel(arch, f"""
        {MAKE} KCFLAGS=-Werror C=2 {DRIVER}/ib_mthca.o
        readelf -h {DRIVER}/ib_mthca.o | sed -n 's/ *Machine: *//p'""")
    assert (result.returncode, result.stdout) == (0, f"{machine}\n")


@pytest.mark.host
def test_no_64_bit_division_on_i386():
    """The compiler leaves it to libgcc, which the kernel does not have."""
    result = with_kernel("i386", f"""
        {MAKE} KCFLAGS=-Werror {DRIVER}/ib_mthca.o
        nm --undefined-only --just-symbols {DRIVER}/ib_mthca.o""")
    assert result.returncode == 0, result.stdout
    assert "ib_register_device" in result.stdout.split()
    assert re.findall(r"__u?(?:div|mod)\w*di[34]", result.stdout) == []


def barrier_gate(arch, before=""):
    complete = "--complete" * (arch == "arm64")
    # The gate cannot follow all of ppc64's jump tables.
    flags = "-g" + " -fno-jump-tables" * (arch == "ppc64")
    return with_kernel(arch, f"""{before}
        {MAKE} KCFLAGS='{flags}' {DRIVER}/ib_mthca.o
        {TRIPLETS[arch]}-ld -e 0 --unresolved-symbols=ignore-all \
            --noinhibit-exec -o /tmp/driver {DRIVER}/ib_mthca.o 2>/dev/null
        tests/abi/gates/barriers --half driver {complete} {arch} /tmp/driver
        """)


@pytest.mark.host
@pytest.mark.parametrize("arch", [
    "arm64", pytest.param("ppc64", marks=pytest.mark.full)])
def test_barriers(arch):
    result = barrier_gate(arch)
    assert result.returncode == 0, result.stdout


@pytest.mark.full
@pytest.mark.parametrize("arch, path, edit, rule", [
    ("arm64", "verbs/send.h", "s/dma_wmb/barrier/", "WQE before link"),
    ("ppc64", "verbs/post.h", "s/dma_wmb/barrier/", "WQEs before record"),
    ("arm64", "res/doorbell.h", "s/writeq(/__raw_&/",
     "record before doorbell"),
    ("ppc64", "res/doorbell.h", "s/writeq(/__raw_&/",
     "the next CPU's"),
    ("ppc64", "verbs/send.c", "/spin_unlock_irqrestore/d", "inside the lock"),
    ("arm64", "verbs/poll.c", "s/dma_rmb/barrier/", "the rest of the CQE"),
    ("ppc64", "verbs/cq.c", "s/dma_rmb/barrier/", "moving the CQE"),
    ("arm64", "verbs/poll.c", "s/dma_wmb/barrier/",
     "stores before consumer update"),
    ("arm64", "res/eq.c", "s/dma_rmb/barrier/", "the rest of the EQE"),
    ("arm64", "res/eq.c", "s/dma_wmb/barrier/",
     "EQE stores before consumer update"),
    ("arm64", "fw/hcr.c", "s/\\bwmb/barrier/", "before the go bit"),
])
def test_a_dropped_barrier_is_found(arch, path, edit, rule):
    result = barrier_gate(arch, f"sed -i '{edit}' {DRIVER}/{path}")
    assert result.returncode and f"{rule}: no barrier" in result.stdout


@pytest.mark.full
def test_a_dropped_release_and_an_unruled_barrier_are_found():
    result = barrier_gate("arm64", f"""
        sed -i 's/smp_store_release(&/WRITE_ONCE(/' {DRIVER}/fw/death.c
        sed -i 's/^\treturn 0;/\tdma_wmb();\\n&/' {DRIVER}/res/mcg.c""")
    assert "the card's death: release: 0 places, not 1" in result.stdout
    assert "no rule covers res/mcg.c" in result.stdout


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2, cpus=1, leave_peer=True, bring_up=False)
@pytest.mark.parametrize("card", ["arbel", "tavor"])
@pytest.mark.parametrize("arch, cpu", [("ppc64", "ppc64"),
                                       ("arm64", "aarch64")])
def test_guest_with_64k_pages(nodes, card, arch, cpu):
    """ppc64 is big-endian."""
    with CrossGuest(nodes, arch, cpu) as guest:
        guest.wait()
        guest.run(f"uname -m | grep -x {cpu}")
        guest.run("grep 'KernelPageSize: *64 kB' /proc/self/smaps")
        guest.run("insmod ib_mthca.ko")
        kunit.check(guest.run("cat /sys/kernel/debug/kunit/*/results"))

        nodes.bring_up()
        guest.run("until grep ACTIVE /sys/class/infiniband/*/ports/1/state; "
                  "do sleep 1; done")
        server = nodes[0].start("mthca-wire --rounds 2")
        nodes[0].run(f"until {tcp(18520)}; do sleep 0.2; done")
        for output in (guest.run("mthca-wire --rounds 2 192.0.2.1"),
                       nodes[0].wait(server).stdout):
            assert re.findall(r"^(\w+): ok", output, re.MULTILINE) == [
                "send", "write", "read", "atomic", "ud"]

        guest.run("mthca-conformance -x 'ring.*'", timeout=1800)
        guest.run("rmmod ib_mthca")
