# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Management datagrams: right ones, and seeded odd ones."""

import struct
from itertools import product

SMP, DIRECTED, SA, PMA, CM = 0x01, 0x81, 0x03, 0x04, 0x07
GET, SET, TRAP, REPRESS, RESPONSE = 0x01, 0x02, 0x05, 0x07, 0x81
NOTICE, NODE_INFO, GUIDS, PORT_INFO, PKEYS = 0x02, 0x11, 0x14, 0x15, 0x16
LED_INFO, PORT_COUNTERS = 0x31, 0x12
RETURNING = 0x8000

LID, PEER_LID, PERMISSIVE = 5, 9, 0xffff
LIDS = [0, LID, PEER_LID, 0xbfff, 0xc000, PERMISSIVE]
M_KEY = bytes.fromhex("0123456789abcdef")

SIZE, DATA = 256, slice(64, 128)
CLASS, METHOD, TID, ATTRIBUTE = 1, 3, slice(12, 16), slice(16, 18)

# 9 and 0x0a are Mellanox's, which go to firmware too.
CLASSES = [SMP, DIRECTED, PMA] * 5 + [
    0, 2, SA, SA, 5, 6, CM, CM, 9, 0x0a, 0x0f, 0x21, 0x30, 0x4f, 0x80, 0xff]
METHODS = [GET, SET] * 4 + [TRAP] * 3 + [
    REPRESS, REPRESS, RESPONSE, 0, 3, 6, 0x12, 0x7f, 0x86, 0x92, 0xff]
ATTRIBUTES = [0, 1, NOTICE, *range(0x10, 0x1e), PORT_INFO, PORT_COUNTERS,
              0x20, 0x30, LED_INFO, 0x35, 0x38, 0xff00, 0xff90, 0xffff]
MODIFIERS = [0, 0, 0, 0, 1, 1, 2, 3, 4, 0xff, 0x100, 0x10000, 0x50000,
             0x80000001, 0xffffffff]
HOPS = [0, 1, 2, 62, 63, 64, 65, 127, 128, 254, 255]


def mad(kind, method, attribute, modifier=0, data=b"", *, status=0,
        hops=(0, 0), lids=(PERMISSIVE, PERMISSIVE), versions=(1, 1),
        key=M_KEY):
    """`hops` are the pointer and the count; `lids` are DrSLID and DrDLID."""
    head = struct.pack(">BBBBHBBQHHI8sHH28x", versions[0], kind, versions[1],
                       method, status, *hops, 0, attribute, 0, modifier, key,
                       *lids)
    return bytearray((head + data.ljust(64, b"\0")).ljust(SIZE, b"\1"))


def for_umad(packet, agent, dlid, qpn, timeout=0, sl=0, path_bits=0, grh=0,
             gid_index=0, gid=b"", flow=0, pkey_index=0):
    """A word of programs/mad-pipe's input. The timeout is in seconds."""
    return (struct.pack("=IIIII", agent, 0, timeout * 1000, 0, 0)
            + struct.pack(">IIHBBBBxx16sI", qpn, 0, dlid, sl,
                          path_bits, grh, gid_index, gid, flow)
            + struct.pack("=H6x", pkey_index) + packet).hex()


def is_smp(packet):
    return packet[CLASS] in (SMP, DIRECTED)


def may_unsettle_port(packet):
    attribute = int.from_bytes(packet[ATTRIBUTE], "big")
    return (is_smp(packet) and packet[METHOD] == SET
            and attribute in (GUIDS, PORT_INFO, PKEYS))


def usually(rng, usual, *others):
    return rng.choice(others) if rng.random() < 0.15 else usual


def port_info(lid=LID, sm_lid=PEER_LID, state=0, physical=0, lmc=0, mtu=4,
              prefix=0xfe80 << 48, reregister=0, key=M_KEY):
    """Its M_Key is enforced, so that a wrong one draws a real trap."""
    return struct.pack(">8sQHH12xBBBxB14xB", key, prefix, lid, sm_lid, state,
                       physical << 4, 2 << 6 | lmc, mtu << 4, reregister << 7)


def odd_data(rng, kind, attribute):
    if kind in (SMP, DIRECTED) and attribute == PORT_INFO:
        # The key stays, or nobody could put the port right again.
        return usually(rng, port_info(
            rng.choice(LIDS), rng.choice(LIDS), usually(rng, 0, *range(6)),
            usually(rng, 0, *range(8)), usually(rng, 0, 1, 7),
            usually(rng, 4, 0, 1, 15), usually(rng, 0xfe80 << 48, 0, 1),
            rng.randrange(2)), M_KEY + rng.randbytes(56))
    return rng.choice([bytes(192), b"\xff" * 192, rng.randbytes(192)])


def odd_mad(rng, arriving):
    """One that is `arriving` has already made its one hop."""
    kind, attribute = rng.choice(CLASSES), rng.choice(ATTRIBUTES)
    usual_hops = (1, 1) if arriving or rng.randrange(2) else (0, 0)
    packet = mad(
        kind, rng.choice(METHODS), attribute, rng.choice(MODIFIERS),
        odd_data(rng, kind, attribute),
        status=usually(rng, 0, RETURNING, 1, 0xffff),
        hops=[usually(rng, n, *HOPS, rng.randrange(256)) for n in usual_hops],
        lids=[usually(rng, PERMISSIVE, *LIDS) for _ in range(2)],
        versions=[usually(rng, 1, 0, 2, 0x80, 0xff),
                  usually(rng, 2 if kind in (SA, CM) else 1, 0, 1, 2, 0x80)],
        key=usually(rng, M_KEY, bytes(8)))
    packet[8:16] = rng.randbytes(8)
    if not is_smp(packet):
        # Here are RMPP's header, a vendor's OUI or the start of a CM message.
        packet[24:64] = rng.choice([
            bytes(40), rng.randbytes(40),
            struct.pack(">BBBBII28x", 1, rng.randrange(5), rng.randrange(8), 0,
                        rng.randrange(3), rng.choice([0, 220, 1 << 31]))])
    elif rng.random() < 0.15:
        packet[128:] = rng.randbytes(128)
    return packet


def directed_routes(counts, methods):
    """Every pointer near each count, both ways, with every kind of end."""
    ends = 0, LID, PERMISSIVE
    for count, method, status in product(counts, methods, (0, RETURNING)):
        pointers = {0, 1, 255, *((count + n) % 256 for n in (-1, 0, 1, 2))}
        for pointer, *lids in product(sorted(pointers), ends, ends):
            yield mad(DIRECTED, method, NOTICE if method == TRAP else LED_INFO,
                      status=status, hops=(pointer, count), lids=lids)
