# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Checks of the driver through write() on uverbs0, with no provider between.

Runs in the guest: raw_uverbs.py CHECK [NUMBER...].
"""

import ctypes
import fcntl
import json
import mmap
import os
import random
import resource
import select
import struct
import subprocess
import sys
from errno import EBUSY, EFAULT, EINVAL, EOPNOTSUPP

GET_CONTEXT, ALLOC_PD, DEALLOC_PD, REG_MR, REREG_MR = 0, 3, 4, 9, 11
DEREG_MR, ALLOC_MW, DEALLOC_MW, CREATE_CHANNEL = 13, 14, 16, 17
CREATE_CQ, RESIZE_CQ, DESTROY_CQ, CREATE_QP, DESTROY_QP = 18, 19, 20, 24, 27
CREATE_SRQ, DESTROY_SRQ = 32, 35
PAGE, RECORDS, LOCAL_WRITE, RC, NOBODY = 4096, 32768, 1, 2, 65534
MIB, MAP_HUGETLB, UDMABUF_CREATE = 1 << 20, 0x40000, 0x40187542


def address(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def private_memory(size):
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE)


class Context:
    """Has a PD, a region for queues, and a page for doorbell records."""

    def __init__(self, poison=0xa5):
        self.poison = bytes([poison])
        self.edit = bytes       # applied to each private request
        self.fd = os.open("/dev/infiniband/uverbs0", os.O_RDWR)
        self.greeting = self.call(GET_CONTEXT, b"", b"", 16)
        self.memfree = bool(self.greeting[3])
        self.memory = private_memory(16 * PAGE)
        self.page = address(self.memory) + 15 * PAGE
        self.pd, self.pdn, _ = self.alloc_pd()
        self.mr, self.lkey, _ = self.reg_mr()

    def call(self, command, core, private, out):
        reply = bytearray(self.poison * out)
        body = struct.pack("Q", address(reply)) if out else b""
        body += core + (self.edit(private) if private else b"")
        os.write(self.fd, struct.pack(
            "IHH", command, 2 + len(body) // 4, out // 4) + body)
        return struct.unpack(f"{out // 4}I", reply)

    def destroy(self, command, handle):
        if command in (DEALLOC_PD, DEREG_MR):
            self.call(command, struct.pack("I", handle), b"", 0)
        else:
            self.call(command, struct.pack("I4x", handle), b"",
                      0 if command == DEALLOC_MW else 8)

    def alloc_pd(self, out=12):
        return self.call(ALLOC_PD, b"", b"", out)

    def reg_mr(self, length=8 * PAGE, iova=0, access=LOCAL_WRITE, start=0):
        return self.call(REG_MR, struct.pack(
            "3Q2I", start or address(self.memory), length, iova, self.pd,
            access), bytes(8), 12)

    def rereg_mr(self, handle):
        return self.call(REREG_MR, struct.pack(
            "2I3Q2I", handle, 1, address(self.memory), PAGE, 0, 0, 0), b"", 8)

    def alloc_mw(self):
        return self.call(ALLOC_MW, struct.pack("IB3x", self.pd, 1), b"", 8)

    def create_cq(self, index=0, channel=-1, vector=0, **changes):
        asked = {"lkey": self.lkey, "pdn": self.pdn, "page": self.page,
                 **changes}
        return self.call(
            CREATE_CQ, struct.pack("Q2Ii4x", 0, 255, vector, channel),
            struct.pack("2I2Q2I", asked["lkey"], asked["pdn"], asked["page"],
                        self.page, index, index + 1), 16)

    def resize_cq(self, handle, cqe, lkey):
        return self.call(RESIZE_CQ, struct.pack("2I", handle, cqe),
                         struct.pack("2I", lkey, 0xdeadbeef), 8)

    def create_srq(self, lkey=None, page=None):
        return self.call(
            CREATE_SRQ, struct.pack("Q4I", 0, self.pd, 7, 1, 0),
            struct.pack("2IQ", lkey or self.lkey, 10, page or self.page), 24)

    def create_qp(self, cq, lkey=None, reserved=0):
        return self.call(CREATE_QP, struct.pack(
            "Q9I4B", 0, self.pd, cq, cq, 0, 8, 8, 1, 1, 0, 0, RC, 0, 0),
            struct.pack("2I2Q2I", lkey or self.lkey, reserved, self.page,
                        self.page, 20, 21), 32)

    def makers(self, cq):
        """Each create verb, with the command that undoes it."""
        return [(self.alloc_pd, DEALLOC_PD), (self.reg_mr, DEREG_MR),
                (self.alloc_mw, DEALLOC_MW), (self.create_srq, DESTROY_SRQ),
                (lambda: self.create_cq(2), DESTROY_CQ),
                (lambda: self.create_qp(cq), DESTROY_QP)]


def refused(errno, call, *arguments, **named):
    try:
        call(*arguments, **named)
    except OSError as error:
        assert error.errno == errno, (call, arguments, named, error)
    else:
        raise AssertionError(f"accepted: {call} {arguments} {named}")


def refusals():
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 * MIB, 8 * MIB))
    os.chmod("/dev/infiniband/uverbs0", 0o666)
    os.setuid(NOBODY)
    own, other = Context(), Context()
    refused(EINVAL, own.create_cq, lkey=other.lkey, pdn=other.pdn)
    refused(EINVAL, own.create_cq, pdn=other.pdn)
    refused(EINVAL, own.create_cq, lkey=own.lkey ^ 1 << 30)
    for unfit in {"length": PAGE}, {"iova": PAGE}, {"access": 0}:
        refused(EINVAL, own.create_cq, lkey=own.reg_mr(**unfit)[1])
    if own.memfree:
        refused(EFAULT, own.create_srq, page=PAGE)
        refused(EINVAL, own.create_cq, RECORDS - 1)
        refused(EINVAL, own.create_cq, page=own.page + 8)
        refused(EINVAL, own.create_cq, page=own.page - PAGE)

    cq = own.create_cq()[0]
    if own.memfree:
        refused(EINVAL, own.create_cq)      # its records are taken
    refused(EINVAL, own.resize_cq, cq, 511, other.lkey)
    refused(EINVAL, own.create_qp, cq, lkey=other.lkey)
    refused(EINVAL, own.create_srq, lkey=other.lkey)
    refused(EBUSY, own.destroy, DEREG_MR, own.mr)
    refused(EBUSY, own.rereg_mr, own.mr)
    own.resize_cq(cq, 511, own.reg_mr()[1])
    own.destroy(DEREG_MR, own.mr)

    for length, flags, offset in ((2 * PAGE, mmap.MAP_SHARED, 0),
                                  (PAGE, mmap.MAP_PRIVATE, 0),
                                  (PAGE, mmap.MAP_SHARED, PAGE)):
        refused(EINVAL, mmap.mmap, own.fd, length, flags, offset=offset)


def extension():
    context = Context()
    cq = context.create_cq()[0]
    refused(EOPNOTSUPP, context.create_qp, cq, reserved=1)
    for make, undo in context.makers(cq)[1:]:
        if undo == DEALLOC_MW:
            continue
        context.edit = lambda request: request + bytes(7) + b"\1"
        refused(EOPNOTSUPP, make)
        context.edit = lambda request: request + bytes(8)
        context.destroy(undo, make()[0])
        context.edit = lambda request: request[:-4]
        if undo == DEREG_MR:
            make()
        else:
            refused(EINVAL, make)


def replies():
    for poison in 0xa5, 0x5a:
        context = Context(poison)
        assert context.greeting[2:] == (65536, context.memfree * 8 * RECORDS)
        assert context.alloc_pd(out=28)[2:] == (0,) * 5
        for number, reserved in (context.create_cq()[2:],
                                 context.create_srq()[4:],
                                 context.alloc_pd()[1:]):
            assert number < 1 << 24 and reserved == 0


def fuzz(seed, calls):
    chance = random.Random(seed)
    context = Context()
    cq = context.create_cq()[0]
    live, accepted = [], 0

    def spoil(request):
        words = list(struct.unpack(f"{len(request) // 4}I", request))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(words))
            words[at] = chance.choice([
                0, 0xffffffff, chance.randrange(RECORDS + 2),
                words[at] ^ 1 << chance.randrange(32)])
        words = (words + [0, chance.randrange(2)])[
            :len(words) + chance.choice([0] * 8 + [-1, 1, 2])]
        return struct.pack(f"{len(words)}I", *words)

    def resize():
        context.resize_cq(cq, chance.randrange(2048), context.lkey)
        return [None]

    context.edit = spoil
    for _ in range(calls):
        if live and chance.randrange(16) < len(live):
            context.destroy(*live.pop(chance.randrange(len(live))))
            continue
        make, undo = chance.choice([*context.makers(cq), (resize, None)])
        try:
            handle = make()[0]
        except OSError as error:
            assert error.errno in (EINVAL, EFAULT, EOPNOTSUPP), error
            continue
        accepted += 1
        if undo:
            live.append((undo, handle))
    assert accepted > calls // 10


def region_details():
    regions = json.loads(subprocess.check_output(
        ["rdma", "-j", "-dd", "resource", "show", "mr"]))
    return max(regions, key=lambda region: region["mrlen"])


def huge_pages(mebibytes):
    """Prints how many translation entries the region takes."""
    memory = mmap.mmap(-1, mebibytes * MIB, mmap.MAP_PRIVATE | MAP_HUGETLB)
    context = Context()
    context.reg_mr(len(memory), start=address(memory))
    print(region_details()["drv_mtt_entries"])


def dmabuf():
    from pyverbs.device import Context as Device
    from pyverbs.mr import DmaBufMR
    from pyverbs.pd import PD

    memory = os.memfd_create("dmabuf", os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, MIB)
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    exported = fcntl.ioctl(os.open("/dev/udmabuf", os.O_RDWR), UDMABUF_CREATE,
                           bytearray(struct.pack("2I2Q", memory, 0, 0, MIB)))
    with Device(name="mthca0") as device, PD(device) as pd:
        with DmaBufMR(pd, MIB - PAGE, LOCAL_WRITE, exported, offset=PAGE):
            details = region_details()
    assert details["mrlen"] == MIB - PAGE
    assert details["drv_mtt_entries"] * details["drv_page_size"] >= MIB - PAGE


def await_completion_event():
    """Prints the EQ of a CQ on vector 1, and ends when that CQ is notified."""
    context = Context()
    channel = context.call(CREATE_CHANNEL, b"", b"", 4)[0]
    cqn = context.create_cq(channel=channel, vector=1)[2]
    cqs = json.loads(subprocess.check_output(
        ["rdma", "-j", "-dd", "resource", "show", "cq"]))
    print(*[cq["drv_eqn"] for cq in cqs if cq["drv_hw_cqn"] == cqn],
          flush=True)
    assert select.select([channel], [], [], 100)[0]


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
