# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Storage on a host whose administrator has set nothing, or fast_reg=0.

The provider is stock's, which passes on whatever the kernel claims.
"""

import json

import pytest

from bench.consumers import ISER, NFS, NVME, SRP
from fabric import running
from faults import Card, function_reset
from halves import PAIR
from storage import (assert_refused, findings, move_data, reload,
                     restart_fabric, session)

MEM_MGT_EXTENSIONS = 1 << 21
REMEDY = "load ib_mthca with fast_reg=1, or use TCP over IPoIB"
SRP_HOST = "/sys/class/infiniband_srp/srp-mthca0-1"
PARAMETERS = "/sys/module/ib_mthca/parameters"

# Prints ibv_query_device()'s flags now and then.
PROGRAM = ["python3", "-uc", """
import ctypes, time
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
verbs.ibv_open_device.restype = ctypes.c_void_p
device = ctypes.c_void_p(verbs.ibv_get_device_list(None)[0])
context = ctypes.c_void_p(verbs.ibv_open_device(device))
words = (ctypes.c_uint32 * 64)()
while not verbs.ibv_query_device(context, words):
    print(words[29])
    time.sleep(0.5)
"""]

pytestmark = pytest.mark.ib_cluster(**PAIR, provider="stock")


def global_keys(node):
    pds = json.loads(node.run("rdma -j resource show pd").stdout)
    return [pd["comm"] for pd in pds if "unsafe_global_rkey" in pd]


def flags_seen_by_a_program(node):
    with running(node, PROGRAM) as program:
        return int(program.stdout.split()[0])


def assert_named_by_mthca_check(node, name):
    [problem] = [text for text in findings(node) if "fast_reg=1" in text]
    assert name in problem


def test_programs_see_no_false_flag(nodes):
    for node in nodes:
        node.run("modprobe ib_srp")
        flags = flags_seen_by_a_program(node)
        assert flags & 0xffff == 0x1c76 and not flags & MEM_MGT_EXTENSIONS
        node.run("rmmod ib_srp")
        assert flags_seen_by_a_program(node) == flags


@pytest.mark.parametrize("client", [0, 1], ids=["mem-free", "tavor-mode"])
def test_srp_works_without_a_global_key(nodes, client):
    """It is loaded while programs are being kept from the flag."""
    with running(nodes[client], PROGRAM), \
            session(nodes, SRP, client).attached() as link:
        assert not global_keys(link.client)
        move_data(link)


def test_srp_is_given_a_device_that_comes_back(nodes):
    node = nodes[1]
    node.run("modprobe ib_srp")
    function_reset(Card(node))
    node.run(["test", "-e", SRP_HOST])
    assert not global_keys(node)
    node.run("rmmod ib_srp")
    restart_fabric(nodes)


@pytest.mark.parametrize("consumer", [NVME, NFS, ISER], ids=lambda c: c.name)
def test_client_is_refused_with_the_remedy(nodes, consumer):
    assert_refused(session(nodes, consumer), f"{consumer.name}.*{REMEDY}")
    assert_named_by_mthca_check(nodes[1], consumer.name)


def test_rds_is_refused_with_the_remedy(nodes):
    log = nodes[1].run("dmesg --clear; modprobe rds_rdma; dmesg").stdout
    assert "refusing RDS" in log and REMEDY in log
    assert_named_by_mthca_check(nodes[1], "RDS")
    nodes[1].run("rmmod rds_rdma; dmesg --clear")


def test_a_global_key_can_be_asked_for(nodes):
    node = nodes[1]
    node.run("modprobe ib_srp register_always=N")
    assert global_keys(node) == ["ib_srp"]
    node.run("rmmod ib_srp")


@pytest.mark.spoils
def test_other_settings(nodes):
    node = nodes[1]
    reload(nodes, "fast_reg=on")
    for consumer in NVME, NFS, ISER:
        with session(nodes, consumer).attached() as link:
            move_data(link)

    reload(nodes, "fast_reg=0")
    with session(nodes, SRP).attached() as link:
        assert global_keys(node) == ["ib_srp"]
        move_data(link)
    assert any("SRP exposes" in note for note in findings(node, "note"))
    assert_refused(session(nodes, NFS), "'frwr' mode is not supported")

    node.run(f"echo {Card(node).address} >/sys/bus/pci/drivers/ib_mthca/unbind"
             f"; echo none >/sys/bus/pci/devices/{Card(node).address}/"
             "driver_override")
    for text, value in (("Y", "1"), ("2", "1"), ("No", "0"), ("auto", "auto"),
                        ("nfs", "")):
        read = node.run(f"modprobe -r ib_mthca; modprobe ib_mthca "
                        f"fast_reg={text} proven_only=on; cd {PARAMETERS} && "
                        "cat fast_reg proven_only", check=False)
        assert read.stdout.split() == ([value, "1"] if value else []), text
