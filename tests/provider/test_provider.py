# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The provider without a guest: unit tests, its build, and its gates."""

import re
from shlex import quote

import pytest

from launcher import TOP
from launcher.builds import TRIPLETS
from sources import DRIVER

full = pytest.mark.full

UNIT = "make -s -j2 -C userspace/tests/unit O=/tmp/unit"
QUICK = f"{UNIT} CFLAGS=-Og"
BUILD = "make -s -j2 -C userspace/provider O=/tmp/provider"
BENCH = "userspace/bench/run --out /tmp/bench"
GATES = "tests/abi/gates"
TARBALL = "/usr/src/rdma-core_*.orig.tar.gz"
PRINTING = (r"(__)?(std(out|err)|v?[fd]?printf|f?put[cs]|putchar|f?write|"
            r"perror|v?(warn|err)x?|error|v?syslog)(_chk|_unlocked)?")
SPARC = {
    "sparc64": "CC=sparc64-linux-gnu-gcc RUN=qemu-sparc64",
    "sparc32": "CC='sparc64-linux-gnu-gcc -m32' RUN=qemu-sparc32plus",
}
COPY = f"""
mkdir /tmp/src
cp -r --parents VERSION bench include packaging userspace {GATES} \\
    {DRIVER}/hw /tmp/src
cd /tmp/src
"""


@pytest.fixture
def shell(native):
    def run(script, cross=False):
        return native("bash", "-ec", script, cross=cross).stdout
    return run


@pytest.fixture
def failure(native):
    def run(script, cross=False):
        result = native("bash", "-ec", script, cross=cross, check=False)
        assert result.returncode != 0, result.stdout
        return result.stdout + result.stderr
    return run


def planted(path, edit):
    """Shell lines that move into a copy of the source with one fault."""
    return (f"{COPY}sed -i {quote(edit)} {path}\n"
            f"if cmp -s {path} /src/{path}; then echo no change; exit 1; fi\n")


def renumbered(release):
    """Shell lines that unpack rdma-core in /tmp/tree as another release."""
    return f"""mkdir /tmp/tree
        tar -xof {TARBALL} -C /tmp/tree --strip-components=1
        sed -i '/^set(PACKAGE_VERSION/s/".*"/"{release}.0"/' \
            /tmp/tree/CMakeLists.txt\n"""


def all_passed(output):
    return re.search(r"^([1-9]\d*) of \1 passed$", output, re.M)


@pytest.mark.quick
def test_unit_tests(shell):
    assert all_passed(shell(f"{UNIT} check"))


@full
def test_unit_tests_under_memcheck(shell):
    assert all_passed(shell(f"{UNIT} memcheck"))


def test_instruction_counts_and_resident_memory(shell):
    """Unlike cycles, these repeat."""
    output = shell(f"{BENCH} --only instructions\n{BENCH} --only memory")
    assert "empty poll" in output and "every slot used" in output


@full
def test_memory_that_is_kept_is_found(failure):
    assert "all but the last destroyed" in failure(
        planted("userspace/provider/pages.c", "s/munmap(addr, size)/if (0) &/")
        + f"{BENCH} --only memory").splitlines()[-1]


@pytest.mark.parametrize("script, cause", [
    (f"{BUILD} RDMA_CORE='/no such'", "/no such does not exist"),
    (f"{BUILD} RDMA_CORE=/usr", "is not an rdma-core source tree"),
    (f"{BUILD} RDMA_CORE=/etc/passwd", "is not a tarball of rdma-core"),
    (f"{BUILD} LIBIBVERBS=/none", "/none is not installed"),
    (f"{BUILD} CC=no-cc", "no-cc, is not installed"),
    (f"{BUILD} O='/tmp/a b'", "without spaces"),
    ("echo IBVERBS_PRIVATE_99 >/tmp/libibverbs.so.1.14.99.0\n"
     f"{BUILD} LIBIBVERBS=/tmp/libibverbs.so.1.14.99.0 "
     f"RDMA_CORE=$(echo {TARBALL})", "is from 99.0, with ABI 99"),
    ("echo IBVERBS_PRIVATE_99 >/tmp/libibverbs.so.1.14.99.0\n"
     f"{BUILD} LIBIBVERBS=/tmp/libibverbs.so.1.14.99.0",
     "get the source of rdma-core 99.0 and pass RDMA_CORE=PATH"),
    (f"{renumbered(61)}echo IBVERBS_PRIVATE_34 >/tmp/libibverbs.so.1.14.62.0\n"
     f"{BUILD} LIBIBVERBS=/tmp/libibverbs.so.1.14.62.0 RDMA_CORE=/tmp/tree",
     "is rdma-core 61.0, which is not known to agree"),
    (f"{renumbered(32)}{BUILD} RDMA_CORE=/tmp/tree",
     "rdma-core 32.0 is too old"),
], ids=["missing", "tree", "tarball", "library", "compiler", "spaces",
        "mismatch", "download", "release", "old"])
def test_build_names_the_cause(failure, script, cause):
    output = failure(f"trap 'ls /tmp/provider' EXIT\n{script}")
    assert cause in output
    assert not re.search(r"^rdma-core", output, re.M), "left half made"


@pytest.mark.parametrize("source, library", [
    (56, ".14.44.0"), (44, ".14.56.1"), (59, ".15.61.0"), (99, ".20.99.3"),
    (56, "")])
def test_releases_that_agree_are_accepted(shell, source, library):
    shell(f"""{renumbered(source)}
        echo IBVERBS_PRIVATE_34 >/tmp/libibverbs.so.1{library}
        RDMA_CORE=/tmp/tree userspace/provider/stage-rdma-core /tmp/stage \
            /tmp/libibverbs.so.1{library}""")


def test_the_provider_cannot_print(shell):
    """Stock's writes to standard output when a work request is faulty. Ours
    prints only when it refuses to load, from a file that is left out here."""
    imports = shell("make -s -j2 -C /src/userspace/provider O=/tmp/build\n"
                    "nm -uj /tmp/build/provider/*.o").split()
    assert "ibv_cmd_create_qp" in imports
    assert not [name for name in imports if re.fullmatch(PRINTING, name)]


def test_untried_rdma_core_gets_a_note(shell):
    assert "rdma-core 99.0 is newer than" in shell(
        f"{renumbered(99)}RDMA_CORE=/tmp/tree "
        "userspace/provider/stage-rdma-core /tmp/stage 2>&1")


@full
def test_builds_from_and_in_a_tree_with_spaces(shell):
    output = shell(f"""
        {COPY}
        mv /tmp/src '/tmp/our tree' && cd '/tmp/our tree'
        mkdir '/tmp/their tree'
        tar -xof {TARBALL} -C '/tmp/their tree' --strip-components=1
        make -s -j2 -C userspace/provider RDMA_CORE='/tmp/their tree' \
            CFLAGS=-Og
        cat build/provider/provider/device.d
        ls build/provider/*.so

        make -s -C userspace/provider overlay TREE='/tmp/their tree'
        mv '/tmp/their tree' /tmp/tree  # its own build cannot take the space
        cmake -S /tmp/tree -B /tmp/build -G Ninja -DNO_MAN_PAGES=1 \
            -DNO_PYVERBS=1 -DENABLE_WERROR=1 -DCMAKE_C_FLAGS_RELWITHDEBINFO=-Og
        ninja -C /tmp/build mthca-rdmav34
        nm /tmp/build/lib/libmthca-rdmav34.so""")
    assert "include/uapi/rdma/mthca-abi.h" in output
    assert "build/provider/libmthca-rdmav34.so" in output
    assert "mthca_post_send_tavor" in output


@full
@pytest.mark.parametrize("arch", SPARC)
def test_unit_tests_big_endian_and_strictly_aligned(shell, arch):
    assert all_passed(shell(f"{UNIT} check LDFLAGS=-static {SPARC[arch]}",
                            cross=True))


def test_layouts(shell):
    assert "fields agree" in shell(f"{GATES}/layout", cross=True)


def barrier_gate(arch, sources, options=""):
    objects = " ".join(f"/tmp/unit/provider/{name}.o"
                       for name in sorted({*sources, "wq"}))
    compiler = f"{TRIPLETS[arch]}-gcc"
    return (f"{UNIT} POISON= CC={compiler} {objects}\n"
            f"{compiler} -shared -o /tmp/provider.so {objects}\n"
            f"{GATES}/barriers {options} {arch} /tmp/provider.so")


@pytest.mark.parametrize("arch, options", [
    ("arm64", "--complete"), pytest.param("ppc64", "", marks=full)])
def test_barriers(shell, arch, options):
    sources = [path.stem for path in TOP.glob("userspace/provider/*.c")
               if path.stem != "identity"]
    assert ": 0 places" not in shell(barrier_gate(arch, sources, options),
                                     cross=True)


@full
@pytest.mark.parametrize("arch, path, function, source, rule", [
    ("arm64", "send.h", "mthca_sq_append", "send_ex", "WQE before link"),
    ("ppc64", "send.h", "mthca_sq_ring", "send_ex", "send doorbell"),
    ("arm64", "recv.c", "ring_recv", "recv", "before receive doorbell"),
    ("ppc64", "wq.h", "mthca_wq_update_record", "send_ex", "before record"),
    ("arm64", "notify.c", "mthca_cq_arm_memfree", "notify", "before doorbell"),
    ("ppc64", "datapath.h", "mthca_doorbell", "notify", "the next CPU's"),
    ("arm64", "poll.c", "take", "poll", "the rest of the CQE"),
    ("ppc64", "poll.c", "take", "poll", "the rest of the CQE"),
    ("ppc64", "cq.c", "count_pending", "cq", "moving the CQE"),
    ("arm64", "cq.h", "mthca_cq_hand_back", "cq", "consumer update"),
    ("ppc64", "backlog.c", "ring_consumed", "backlog", "consumer update"),
])
def test_a_dropped_barrier_is_found(failure, arch, path, function, source,
                                    rule):
    edit = (rf"/^\(\w.* \)\?{function}(/,/^}}/"
            r"s/udma_\w*();\|mthca_read_barrier();\|mmio_flush_writes();/{}/")
    assert f"{rule}: no barrier" in failure(
        planted(f"userspace/provider/{path}", edit)
        + barrier_gate(arch, source.split()), cross=True)


@full
def test_a_removed_pad_is_found(failure):
    edit = "/^struct mthca_create_qp /,/^}/{/reserved/d};/^MTHCA_ABI_/d"
    assert "-Werror=padded" in failure(
        planted("include/uapi/rdma/mthca-abi.h", edit) + f"{GATES}/layout",
        cross=True)


@full
def test_a_moved_field_is_found(failure):
    edit = "s/__u32 qp_tab_size;/__u16 qp_tab_size, gap;/"
    assert "differs from abi-layout.txt" in failure(
        planted("include/uapi/rdma/mthca-abi.h", edit) + f"{GATES}/layout",
        cross=True)


@full
def test_a_dropped_initialiser_is_found(failure):
    script = planted("userspace/provider/cq.c",
                     "s/mthca_resize_cmd cmd = {}/mthca_resize_cmd cmd/")
    output = failure(f"{script}{QUICK} -k check memcheck "
                     "TESTS=resize_that_fails_changes_nothing")
    assert "!= FAKE_POISON" in output and "Uninitialised byte" in output


@full
@pytest.mark.parametrize("path, call, test", [
    ("qp.c", "reserve_cqes", "an_srq_counts_as_a_receive_queue"),
    ("qp.c", "mthca_backlog_catch_up", "a_change_of_state_tells_the_card"),
    ("cq.c", "mthca_backlog_tell", "a_resize_tells_the_card"),
    ("poll.c", "mthca_backlog_make_room", "a_long_poll_leaves_the_card_room"),
    ("notify.c", "mthca_backlog_give_up",
     "arming_tells_first_and_ends_the_backlog")])
def test_a_backlog_that_stays_is_found(failure, path, call, test):
    assert f"FAIL {test}" in failure(
        planted(f"userspace/provider/{path}", rf"s/\t{call}(/\tif (0)&/")
        + f"{QUICK} check TESTS={test}")


@full
def test_a_limit_that_falls_untold_is_found(failure):
    test = "a_poll_that_races_with_a_new_qp_leaves_nothing_untold"
    assert f"FAIL {test}" in failure(
        planted("userspace/provider/backlog.c", "s/if (limit </if (~0U </")
        + f"{QUICK} check TESTS={test}")


@full
def test_an_srq_without_its_lock_is_found(failure):
    assert "FAIL an_srq_is_locked_only_between_cqs" in failure(
        planted("userspace/provider/srq.c", "/srq->only_cq = NULL/d")
        + f"{QUICK} check TESTS=an_srq_is_locked_only_between_cqs")


@full
def test_a_missing_byte_swap_is_found(failure):
    assert "FAIL send_each_opcode" in failure(
        planted("userspace/provider/send.h", "s/htobe32(rkey)/rkey/")
        + f"{QUICK} check TESTS=send_each_opcode")


@full
def test_a_misaligned_load_is_found(failure):
    edit = (r"s/^\tmemcpy(to, from, size);/"
            r"\t(void)*(const volatile uint64_t *)from;\n&/")
    assert "(mem-free): Bus error" in failure(
        planted("userspace/provider/send.h", edit)
        + f"{QUICK} check TESTS=send_inline_from_any_address LDFLAGS=-static "
        + SPARC["sparc64"], cross=True)
