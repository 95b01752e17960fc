# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model with no guest, driven through QEMU's qtest protocol.

Offsets and values are those of Documentation/hardware/. A layout is a dict
from the offset of a word to its value.
"""

import re
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack, closing

from launcher import builds, control, sandbox

QEMU = ["/in/qemu/qemu-system-x86_64", "-nodefaults", "-display", "none",
        "-L", "/in/qemu/firmware", "-machine", "q35,sata=off,smbus=off",
        "-accel", "qtest"]
REGS, UAR, DDR = 0xe000_0000, 0xe080_0000, 0xd000_0000
HCR = REGS + 0x80680
INBOX, OUTBOX = 0x10000, 0x11000
EQ_RING, CQ_RING, SQ, RQ, BUFFER = 0x20000, 0x30000, 0x40000, 0x41000, 0x50000
ICM, FIRMWARE, AUX = 0x100_0000, 0x200_0000, 0x280_0000
MTT, RDB, UAR_CONTEXTS = 0xc0000, 0xc8000, 0xd0000
PD, REGION, EQN, CQN, QPN, LID, SLOTS = 7, 16, 1, 128, 0x404, 1, 8
COMMAND_EQN, COMMAND_RING, MESSAGE = 2, 0x21000, 0x22000
RC, UC, UD = 0, 1, 3
SEND = 0x0a

OPCODES = dict(
    SYS_EN=1, QUERY_DEV_LIM=3, QUERY_FW=4, INIT_HCA=7, INIT_IB=9,
    SW2HW_MPT=0xd, HW2SW_MPT=0xf, MAP_EQ=0x12, SW2HW_EQ=0x13, SW2HW_CQ=0x16,
    HW2SW_CQ=0x17, RST2INIT=0x19, INIT2RTR=0x1a, RTR2RTS=0x1b, TO_RST=0x21,
    QUERY_CQ=0x18, MAD_IFC=0x24, WRITE_MGM=0x26, NOP=0x31, RUN_FW=0xff6,
    UNMAP_ICM=0xff9, MAP_ICM=0xffa, MAP_ICM_AUX=0xffc, SET_ICM_SIZE=0xffd,
    MAP_FA=0xfff, TO_ERR=0x1e, WRITE_MTT=0x11, QUERY_DDR=5, QUERY_ADAPTER=6,
    SYS_DIS=2, SYNC_TPT=0x2f, UNMAP_FA=0xffe, SW2HW_SRQ=0x35, HW2SW_EQ=0x14,
    CLOSE_IB=0xa, HW2SW_SRQ=0x36)


def pack(layout, size):
    return b"".join(struct.pack(">I", layout.get(offset, 0))
                    for offset in range(0, size, 4))


class BareCard(ExitStack):
    def __init__(self, memfree, options=(), wrapper=(), device=None,
                 qemu_options=(), folders={}, netdev=None):
        super().__init__()
        self.memfree = memfree
        self.tables = 0 if memfree else DDR
        self.key = REGION << 8 if memfree else REGION
        self._log = self.enter_context(tempfile.TemporaryFile("a+"))
        ours, theirs = zip(*(socket.socketpair() for _ in range(3)))
        monitor, qtest, self.cable = map(self.enter_context, ours)
        descriptors = [end.fileno() for end in theirs]
        device = [device or ("mt25208" if memfree else "mt23108"), "id=card",
                  "addr=3", "netdev1=cable", *options]
        self._qemu = self.enter_context(subprocess.Popen(
            sandbox.command([
                *wrapper, *QEMU,
                "-chardev", f"socket,id=qmp,fd={descriptors[0]}",
                "-mon", "qmp,mode=control",
                "-chardev", f"socket,id=commands,fd={descriptors[1]}",
                "-qtest", "chardev:commands", "-qtest-log", "none", "-netdev",
                "stream,id=cable,"
                + (netdev or f"addr.type=fd,addr.str={descriptors[2]}"),
                "-device", ",".join(device), *qemu_options],
                read={"/in/qemu": builds.qemu()}, write=folders),
            stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log,
            pass_fds=descriptors))
        self.callback(self._qemu.kill)
        for end in theirs:
            end.close()
        self.cable.settimeout(60)
        self._qtest = self.enter_context(closing(control.qtest(qtest)))
        self._qtest.settimeout(120)
        self.configure()
        self._monitor = self.enter_context(control.monitor(monitor))

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def violations(self):
        return re.findall(r"infinihost: violation: ([\w-]+): ", self.log())

    def qtest(self, line):
        try:
            reply = self._qtest.cmd(line)
        except ConnectionError:
            reply = "QEMU has gone\n"
        assert reply.startswith("OK"), reply + self.log()
        return reply[3:].strip()

    def qmp(self, name, **arguments):
        try:
            return self._monitor.cmd(name, **arguments)
        except control.library("qmp").ExecuteError as refusal:
            raise ValueError(refusal) from None

    def get(self, name):
        return self.qmp("qom-get", path="card", property=name)

    def set(self, name, value):
        self.qmp("qom-set", path="card", property=name, value=value)

    def wait(self, milliseconds):
        self.qtest(f"clock_step {milliseconds * 1_000_000}")

    def write(self, address, data):
        self.qtest(f"write {address} {len(data)} 0x{data.hex()}")

    def store(self, address, *words):
        self.write(address, struct.pack(f">{len(words)}I", *words))

    def load(self, address):
        return int(self.qtest(f"read {address} 4"), 16)

    def read(self, address, size):
        return bytes.fromhex(self.qtest(f"read {address} {size}")[2:])

    def read_config(self, offset):
        self.qtest(f"outl 0xcf8 {0x8000_1800 + offset}")
        return int(self.qtest("inl 0xcfc"), 16)

    def write_config(self, offset, value):
        self.qtest(f"outl 0xcf8 {0x8000_1800 + offset}")
        self.qtest(f"outl 0xcfc {value}")

    def configure(self):
        for offset, value in (0x10, REGS), (0x18, UAR), (0x20, DDR), (4, 6):
            self.write_config(offset, value)

    def submit(self, name, box=0, modifier=0, op_modifier=0, out=0,
               token=None):
        """`box` is a mailbox's layout, or an immediate value.

        A command with a token completes by event.
        """
        if isinstance(box, dict):
            self.write(INBOX, pack(box, 0x200))
            box = INBOX
        last = 1 << 23 | op_modifier << 12 | OPCODES.get(name, name)
        last |= (token is not None) << 22
        for index, word in enumerate([*divmod(box, 1 << 32), modifier, 0, out,
                                      (token or 0) << 16, last]):
            self.store(HCR + 4 * index, word)

    def status(self):
        """That of the last command, or None while it is running."""
        word = self.load(HCR + 0x18)
        return None if word & 1 << 23 else word >> 24

    def command(self, *arguments, **keywords):
        self.submit(*arguments, **keywords)
        assert self.status() == 0, self.log()

    def ring(self, offset, first, second):
        self.store(UAR + 0x1000 + offset, first, second)

    def record(self, index):
        return ICM + UAR_CONTEXTS + 0x1000 + 8 * index

    def start_firmware(self):
        if not self.memfree:
            self.command("SYS_EN")
            return
        self.command("MAP_FA", {0xc: FIRMWARE | 11}, 1)
        self.command("RUN_FW")
        self.command("SET_ICM_SIZE", 0x20_0000)
        self.command("MAP_ICM_AUX", {0xc: AUX | 2}, 1)
        self.command("MAP_ICM", {0xc: ICM | 8}, 1)

    def hca_box(self):
        bases = {0x34: 11, 0x4c: 0xb0007, 0x54: 0x90008, 0x64: 0x80000,
                 0x84: 0xb1005, 0x94: RDB, 0xc4: 0xb2000, 0xf4: 0xa0000,
                 0x104: MTT}
        return {
            **{offset: self.tables + base for offset, base in bases.items()},
            0xd0: 6, 0xd4: 8, 0xd8: 4, 0xf8: 10,
            **({0x128: 0x200, 0x13c: UAR_CONTEXTS} if self.memfree else {})}

    def cq_box(self):
        return {0: 1 << 18, 8: CQ_RING, 0xc: 6 << 24 | 1, 0x10: EQN, 0x14: EQN,
                0x18: PD, 0x1c: self.key, 0x34: 511 * self.memfree}

    def open(self):
        """Bring it up with a physical region, an EQ and a CQ."""
        self.start_firmware()
        self.command("INIT_HCA", self.hca_box())
        self.command("SW2HW_MPT", self.region(REGION), REGION)
        for ring in EQ_RING, CQ_RING:
            self.write(ring, pack({0x1c: 0x80}, 32) * 64)
        self.command("SW2HW_EQ", {0: 0x200, 8: EQ_RING,
                                  0xc: 6 << 24 | (not self.memfree)}, EQN)
        self.command("MAP_EQ", 0xffff_fbff, EQN)
        self.command("SW2HW_CQ", self.cq_box(), CQN)

    def open_command_eq(self, vector):
        """Its interrupts show as 1 in the word at MESSAGE."""
        self.write_config(0x84 if self.memfree else 0x40, 1 << 31)
        self.write(REGS + 0x82000 + 16 * vector,
                   struct.pack("<4I", MESSAGE, 0, 1 << 24, 0))
        self.write(COMMAND_RING, pack({0x1c: 0x80}, 32) * 64)
        self.command("SW2HW_EQ", {
            0: 0x100, 8: COMMAND_RING, 0xc: 6 << 24 | (not self.memfree),
            0x14: 0x80 + vector}, COMMAND_EQN)
        self.command("MAP_EQ", 0x400, COMMAND_EQN)

    def tokens(self):
        """Those of the commands that have completed by event so far."""
        return [self.load(entry + 4) & 0xffff
                for entry in self._entries(COMMAND_RING)]

    def region(self, index):
        return {0: 0x2_7f00, 8: index, 0xc: PD, 0x1c: 0x10_0000}

    def send_frame(self, frame):
        self.cable.sendall(struct.pack(">I", len(frame)) + frame)

    def receive_frame(self):
        [size] = struct.unpack(">I", self.cable.recv(4, socket.MSG_WAITALL))
        return self.cable.recv(size, socket.MSG_WAITALL)

    def sync(self):
        """Return once the card has read all frames, by probing the link."""
        self.send_frame(bytes.fromhex("ff000004 00000001"))
        while self.receive_frame() != bytes.fromhex("ff000005 00000001"):
            pass

    def activate_port(self, offer=0):
        self.command("INIT_IB", {0: 0x4380, 4: 32, 8: 64}, 1)
        self.send_frame(bytes.fromhex(f"ff000001 {offer:08x}"))
        self.sync()
        for state in 3, 4:
            self.command("MAD_IFC", {0: 0x01010102, 0x10: 0x15 << 16,
                                     0x50: LID << 16, 0x60: state << 24},
                         1, 3, OUTBOX)

    def qp_context(self, transport=RC, dlid=LID, changes={}):
        """The mailbox of a transition; by default the QP is its own peer."""
        context = {
            0: transport << 16 | 0x1800, 8: 0x3f000000, 0xc: 1, 0x14: QPN,
            0x20: 1 << 24, 0x24: dlid, 0x64: PD, 0x6c: self.key,
            0x70: 0x47e008, 0x7c: CQN, 0x90: 0x40e008,
            0x98: self.tables + RDB, 0x9c: CQN}
        if self.memfree:
            context.update({8: 0x3f1a1a00, 0x80: SQ, 0x84: 1, 0xa0: RQ,
                            0xa4: 510})
        return {offset + 8: word
                for offset, word in {**context, **changes}.items()}

    def connect(self, transport=RC, dlid=LID, changes={}):
        """Take a QP to RTS."""
        for name in "RST2INIT", "INIT2RTR", "RTR2RTS":
            self.command(name, self.qp_context(transport, dlid, changes), QPN)

    def post_first_send(self, opcode, *segments):
        """The first WQE after a reset, from the 16-byte units that follow."""
        units = 1 + len(segments)
        self.store(SQ, 0, 0, 1, 0, *(word for s in segments for word in s))
        self.store(SQ + 64 * (SLOTS - 1), SQ | opcode, 0x80 | units)
        self.store(self.record(1), 1, QPN << 8 | 3 << 5)
        self.ring(0x10, (1 << 24 if self.memfree else SQ) | opcode,
                  QPN << 8 | units)

    def post_first_receive(self):
        self.store(RQ, RQ + 64 | (not self.memfree), 0x80 * (not self.memfree),
                   0, 0, 4096, self.key, 0, BUFFER + 4096, 0, 0x100)
        self.store(self.record(510), 1, QPN << 8 | 4 << 5)
        if not self.memfree:
            self.ring(0x18, RQ | 2, QPN << 8 | 1)

    def data(self, length=8):
        return length, self.key, 0, BUFFER

    def cq_producer(self):
        self.command("QUERY_CQ", 0, CQN, out=OUTBOX)
        return self.load(OUTBOX + 0x2c)

    def events(self, ring=EQ_RING):
        """The types in the EQ so far."""
        return [self.load(entry) >> 16 & 0xff
                for entry in self._entries(ring)]

    def _entries(self, ring):
        return [entry for entry in range(ring, ring + 64 * 32, 32)
                if not self.load(entry + 0x1c) & 0x80]
