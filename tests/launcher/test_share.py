# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The shared folder is one file system to the nodes and the host."""

import queue
import signal
import subprocess
import sys
from ast import literal_eval

import pytest

from bench.variant import Variant
from fabric import eventually
from launcher import TOP

PUPPET = (TOP / "tests/launcher/share_puppet.py").read_text()
ROUNDS = 100
LOCKS = ["flock", "lockf", "ofd_lock"]
KERNELS = ["distro", *(pytest.param(kernel, marks=pytest.mark.full)
                       for kernel in ("debug", "debian12", "unstable"))]


class Puppet:
    """A Python process in the shared folder, on a node or on the host."""

    def __init__(self, folder, node=None):
        self.node, self.alive = node, True
        if node:
            self.answers = queue.Queue()
            self.job = node.start(
                ["python3", "-c", PUPPET], stdin=True,
                sink=lambda _, data: self.answers.put(data))
        else:
            self.process = subprocess.Popen(
                [sys.executable, "-c", PUPPET], cwd=folder, bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def tell(self, code):
        line = f"{code!r}\n".encode()
        if self.node:
            self.node.agent.feed(self.job, line)
        else:
            self.process.stdin.write(line)

    def answer(self):
        line = b""
        while not line.endswith(b"\n"):
            line += (self.answers.get(timeout=300) if self.node
                     else self.process.stdout.read(1) or b"'died'\n")
        return literal_eval(line.decode())

    def __call__(self, code):
        """The value of the code's last expression, or the error's name."""
        self.tell(code)
        return self.answer()

    def kill(self):
        self.alive = False
        if self.node:
            self.node.agent.signal(self.job, signal.SIGKILL)
            self.node.wait(self.job, 60, check=False)
        else:
            with self.process:
                self.process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("share")


@pytest.fixture(scope="module", params=KERNELS)
def config(request, folder):
    return Variant(nodes=2, cpus=1, share=folder, kernel=request.param,
                   driver="stock", provider="stock", bring_up=False)


@pytest.fixture
def nodes(guests, config):
    return guests.provide(config)


@pytest.fixture(scope="module")
def idle():
    """Puppets that can be used again, as Python is slow to start."""
    return {}


@pytest.fixture
def puppets(nodes, folder, idle):
    """Two on node 0, one on node 1, and one on the host."""
    places = list(enumerate([nodes[0], *nodes]))
    for place in places:
        if place not in idle or not idle[place].alive:
            idle[place] = Puppet(folder, place[1])
    subprocess.run(["find", folder, "-mindepth", "1", "-delete"], check=True)
    started = [*(idle[place] for place in places), Puppet(folder)]
    assert together(started, "reset()") == [None] * 4
    yield started
    started[-1].kill()


def together(puppets, code):
    for puppet in puppets:
        assert puppet("'ready'") == "ready"
    for number, puppet in enumerate(puppets):
        puppet.tell(f"me = {number}\n{code}")
    return [puppet.answer() for puppet in puppets]


def test_appends_are_all_kept(puppets, folder):
    """Lines have 16 bytes: before Linux 6.6, "a+" writes page by page."""
    assert together(puppets, f"""
held, both = open("log", "ab", 0), open("log", "a+b", 0)
late = open(os.open("log", os.O_WRONLY), "wb", 0)
fcntl(late, F_SETFL, os.O_APPEND)
for i in range({ROUNDS}):
    with open("log", "ab", 0) as anew:
        for way in "anew", "held", "both", "late":
            globals()[way].write(f"{{way}} {{me}} {{i:08}}\\n".encode())
os.system(f"for i in $(seq -f %08g 0 {ROUNDS - 1}); do "
          f"echo echo {{me}} $i >>log; done")""") == [0] * len(puppets)
    assert sorted((folder / "log").read_text().splitlines()) == [
        f"{way} {me} {i:08}"
        for way in ("anew", "both", "echo", "held", "late")
        for me in range(len(puppets)) for i in range(ROUNDS)]


def test_locks_exclude_everyone_else(puppets):
    together(puppets, "f = open('lock', 'a+')")
    for lock in LOCKS:
        for holder in puppets:
            others = [other for other in puppets if other is not holder]
            assert holder(f"{lock}(f, LOCK_EX)") is None
            assert together(others, f"{lock}(f, LOCK_SH | LOCK_NB)") == [
                "EAGAIN"] * 3, lock
            assert holder(f"{lock}(f, LOCK_SH)") is None
            assert together(others, f"{lock}(f, LOCK_SH | LOCK_NB)") == [
                None] * 3, lock
            together(others, f"{lock}(f, LOCK_UN)")
            assert together(others, f"{lock}(f, LOCK_EX | LOCK_NB)") == [
                "EAGAIN"] * 3, lock
            holder(f"{lock}(f, LOCK_UN)")


def test_ranges_and_their_holders(puppets):
    together(puppets, "f = open('lock', 'a+')")
    first, neighbour, far, host = puppets
    pid = first("lockf(f, LOCK_EX, 10, 5); flock(f, LOCK_EX); os.getpid()")
    assert neighbour("holder(f)") == (5, 10, pid)
    assert far("holder(f)") == (5, 10, 0)
    assert first("holder(f)") is None
    assert far("lockf(f, LOCK_EX | LOCK_NB, 0, 15)") is None
    assert host("lockf(f, LOCK_EX | LOCK_NB, 5, 0)") is None
    assert far("lockf(f, LOCK_EX | LOCK_NB, 1, 14)") == "EAGAIN"
    # A process's locks are its own through each file, and end with any.
    assert first("g = open('lock', 'a'); lockf(g, LOCK_EX | LOCK_NB, 2, 6)"
                 ) is None
    first("g.close()")
    assert far("lockf(f, LOCK_EX | LOCK_NB, 1, 14)") is None
    assert far("flock(f, LOCK_EX | LOCK_NB)") == "EAGAIN"


def test_a_shell_keeps_the_lock_that_its_child_took(puppets):
    first, _, far, _ = puppets
    assert first("f = open('lock', 'w'); "
                 "subprocess.call(['flock', '0'], stdin=f)") == 0
    assert far("os.system('flock -n lock true')") != 0
    first("f.close()")
    assert far("os.system('flock -n lock true')") == 0


def test_the_next_holder_sees_what_was_written(puppets, folder):
    for lock in LOCKS:
        (folder / "count").write_text("0")
        assert together(puppets, f"""
fd = os.open("count", os.O_RDWR)
for _ in range({ROUNDS}):
    {lock}(fd, LOCK_EX)
    count = int(os.pread(fd, 10, 0))
    os.sched_yield()
    os.pwrite(fd, b"%d" % (count + 1), 0)
    {lock}(fd, LOCK_UN)
os.close(fd)""") == [None] * len(puppets)
        assert int((folder / "count").read_text()) == ROUNDS * len(puppets)


def test_signals_end_a_wait_and_death_ends_a_lock(puppets):
    first, neighbour, far, host = puppets
    together(puppets, "f, g, h = (open(name, 'a+') for name in 'fgh')")
    waits = ["flock(f, LOCK_EX)", "lockf(g, LOCK_EX)", "ofd_lock(h, LOCK_EX)"]
    assert first("; ".join(waits)) is None
    for wait in waits:
        assert far(f"with alarm(0.1): {wait}") == "TimeoutError"
    # Python goes on waiting after a handler that returns.
    far.tell("signal.signal(signal.SIGALRM, lambda *_: open('woken', 'w'))\n"
             "signal.setitimer(signal.ITIMER_REAL, 0.1)\n" + "; ".join(waits))
    neighbour.tell(waits[0])
    eventually(lambda: host("os.path.exists('woken')"))
    neighbour.kill()
    assert far.answers.empty()
    first.kill()
    assert far.answer() is None
    assert host("ofd_lock(h, LOCK_EX | LOCK_NB)") == "EAGAIN"


def test_sqlite(puppets):
    assert together(puppets, """
import sqlite3
db = sqlite3.connect("db", timeout=300, isolation_level=None)
db.execute("pragma synchronous = off")
db.execute("create table if not exists t(a)")
for _ in range(25):
    db.execute("insert into t values(?)", [os.urandom(500)])
'done'""") == ["done"] * len(puppets)
    assert together(puppets, "[*db.execute('select count(*) from t'), "
                    "*db.execute('pragma integrity_check')]") == [
        [(25 * len(puppets),), ("ok",)]] * len(puppets)


def test_mapped_writes(puppets, folder):
    first, _, far, _ = puppets
    for mode in "r+b", "a+b":
        (folder / "mapped").write_bytes(b"a" * 8)
        assert first(f"""
with open("mapped", "{mode}", 0) as f, mmap.mmap(f.fileno(), 8) as m:
    m[:3] = b"XYZ"
    m.flush()
    f.seek(0, os.SEEK_END)
    f.write(b"!")
    m[4] = ord("Q")""") is None
        assert (folder / "mapped").read_bytes() == b"XYZaQaaa!"
        assert far("f = open('mapped'); mmap.mmap(f.fileno(), 0, "
                   "prot=mmap.PROT_READ)[:]") == b"XYZaQaaa!"


def test_an_open_file_needs_no_name(puppets):
    first, _, far, _ = puppets
    for remover in first, far:
        first("fd = os.open('gone', os.O_RDWR | os.O_CREAT); "
              "os.write(fd, b'abcdef')")
        remover("os.unlink('gone'); open('gone', 'w').write('another')")
        assert first("""
os.ftruncate(fd, 3)
os.fchmod(fd, 0o640)
os.fchown(fd, -1, -1)
os.utime(fd, (1, 2))
os.fsync(fd)
flock(fd, LOCK_EX)
lockf(fd, LOCK_EX)
st = os.fstat(fd)
(st.st_size, st.st_mode & 0o777, st.st_mtime, st.st_nlink, os.pread(fd, 9, 0),
 open(f"/proc/self/fd/{fd}").read(), open("gone").read(), os.unlink("gone"),
 os.fstatvfs(fd).f_blocks > 0)""") == (
            3, 0o640, 2, 0, b"abc", "abc", "another", None, True)


def test_each_call_does_what_it_does_on_the_host(puppets):
    first, _, far, host = puppets
    on_host = host("survey('host')")
    assert isinstance(on_host, list), on_host
    assert first("survey('guest')") == on_host
    assert far("listing('guest')") == host("listing('guest')") == host(
        "listing('host')")


def test_changes_are_seen_at_once(puppets):
    first, _, far, host = puppets
    assert first("open('new')") == "ENOENT"
    far("g = open('new', 'wb', 0)")
    first("f = open('new', 'rb', 0)")
    for text in b"one", b"two", b"three":
        far(f"os.pwrite(g.fileno(), {text}, 0)")
        assert first("os.pread(f.fileno(), 9, 0), os.stat('new').st_size"
                     ) == (text, len(text))
    host("open('newer', 'w').write('four'); os.rename('newer', 'new')")
    assert first("open('new').read(), os.pread(f.fileno(), 9, 0)") == (
        "four", b"three")
    won = together(puppets, f"""
won = 0
for i in range({ROUNDS}):
    open(f"any{{i}}", "a").close()
    with contextlib.suppress(FileExistsError):
        won += bool(open(f"once{{i}}", "x"))
won""")
    assert sum(won) == ROUNDS


def test_links_lead_to_the_guests_own_files(nodes, folder):
    (folder / "name").symlink_to("/etc/hosts")
    (folder / "up").symlink_to("..")
    assert "node1" in nodes[0].run("cat name /share/up/etc/hosts").stdout
    nodes[0].run("rm name up && cp /usr/bin/true . && ./true && rm true")


@pytest.mark.spoils
def test_a_guests_locks_end_with_it(nodes, folder):
    holder, host = Puppet(folder, nodes[1]), Puppet(folder)
    together([holder, host], "f = open('lock', 'a+')")
    holder("flock(f, LOCK_EX); lockf(f, LOCK_EX)")
    assert [host(f"{lock}(f, LOCK_EX | LOCK_NB)") for lock in LOCKS] == [
        "EAGAIN"] * len(LOCKS)
    nodes[1].stop()
    assert host("with alarm(60): flock(f, LOCK_EX); lockf(f, LOCK_EX)") is None
    host.kill()
