# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs each quoted piece of code on its input, and prints the result."""

import ast
import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

FLOCK = struct.Struct("hhqqi4x")
RENAME_NOREPLACE, RENAME_EXCHANGE, AT_FDCWD = 1, 2, -100


def ofd_lock(file, how):
    kind = (fcntl.F_WRLCK if how & fcntl.LOCK_EX else
            fcntl.F_RDLCK if how & fcntl.LOCK_SH else fcntl.F_UNLCK)
    fcntl.fcntl(file, fcntl.F_OFD_SETLK if how & fcntl.LOCK_NB else
                fcntl.F_OFD_SETLKW, FLOCK.pack(kind, 0, 0, 0, 0))


def holder(file):
    kind, _, *lock = FLOCK.unpack(fcntl.fcntl(
        file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0)))
    return None if kind == fcntl.F_UNLCK else tuple(lock)


@contextlib.contextmanager
def alarm(seconds):
    def expire(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    yield
    signal.alarm(0)


def rename2(old, new, flags):
    return ctypes.CDLL(None).renameat2(AT_FDCWD, old, AT_FDCWD, new, flags)


def listing(folder):
    return [(str(path.relative_to(folder)), st.st_mode, st.st_nlink,
             path.is_file() and st.st_size)
            for path in sorted(Path(folder).rglob("*"))
            for st in [path.lstat()]]


SURVEY = """
os.umask(0); os.mkdir('d', 0o777); os.mkdir('d')
os.close(os.open('f', os.O_CREAT, 0o666)); open('f', 'x')
Path('f').write_bytes(bytes(range(256)) * 20000)
Path('f').read_bytes() == bytes(range(256)) * 20000
os.truncate('f', 5); Path('f').read_bytes()
Path('f').write_text('ab'); Path('f').read_text()
os.symlink('../f', 'd/s'); os.readlink('d/s'), Path('d/s').read_text()
os.symlink('made', 'dangling'); Path('dangling').write_text('through')
os.link('f', 'd/h'); os.path.samefile('f', 'd/h')
os.link('d/s', 'd/t', follow_symlinks=False); os.readlink('d/t')
os.utime('d/s', ns=(3, 4), follow_symlinks=False); os.lstat('d/s').st_mtime_ns
os.utime('f', ns=(5, 6)); os.chmod('f', 0o751); os.stat('f').st_mtime_ns
os.utime('f'); os.stat('f').st_mtime > 1e9
os.rmdir('d')
os.mkdir('e'); os.rename('e', 'd/e'); os.rmdir('d/e')
os.mkfifo('p'); p = os.open('p', os.O_RDWR); os.write(p, b'x'), os.read(p, 1)
rename2(b'f', b'made', RENAME_NOREPLACE)
rename2(b'f', b'made', RENAME_EXCHANGE), Path('f').read_text()
os.setxattr('f', 'user.a', b'1'); os.getxattr('f', 'user.a')
[name for name in os.listxattr('f') if name.startswith('user.')]
os.removexattr('f', 'user.a'); os.getxattr('f', 'user.a')
b = os.open('b', os.O_RDWR | os.O_CREAT | os.O_SYNC, 0o444); os.ftruncate(b, 7)
fcntl.lockf(b, fcntl.LOCK_EX); os.posix_fallocate(b, 0, 99); os.fstat(b)[6]
os.pwrite(b, b'x', 5 << 30); os.pread(b, 9, (5 << 30) - 1), os.lseek(b, 0, 2)
os.ftruncate(b, 0); os.writev(b, [b'ab', b'', b'c']); os.ftruncate(b, 1)
os.fsync(os.open('d', os.O_RDONLY)); os.isatty(b)
open('x' * 256, 'w')
len([open(f'd/{i:0200} \\u00e5', 'w').close() for i in range(150)])
all(entry.inode() == os.lstat(entry).st_ino for entry in os.scandir('d'))
"""


def survey(folder):
    os.mkdir(folder, 0o700)
    with contextlib.chdir(folder):
        scope = dict(globals())
        return [(line, run(line, scope)) for line in SURVEY.split("\n")[1:-1]]


def run(code, scope):
    tree = ast.parse(code)
    last = tree.body.pop().value if type(tree.body[-1]) is ast.Expr else None
    try:
        exec(compile(tree, "puppet", "exec"), scope)
        return last and eval(compile(ast.Expression(last), "puppet", "eval"),
                             scope)
    except Exception as error:
        return errno.errorcode.get(getattr(error, "errno", None),
                                   type(error).__name__)


def reset():
    """Forget all variables, and close all files."""
    variables.clear()
    os.closerange(3, 1024)
    variables.update({**vars(fcntl), **globals(), "fcntl": fcntl.fcntl,
                      "mmap": mmap, "subprocess": subprocess})


variables = {}
reset()
for request in sys.stdin:
    print(repr(run(ast.literal_eval(request), variables)), flush=True)
