# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each part against the linters of its home, as Debian 13 ships them."""

import os
import subprocess

import pytest

from launcher import TOP, builds, sandbox

KERNEL_CHECKPATCH = ["/in/tools/checkpatch.pl", "--no-tree", "--terse",
                     "--show-types", "--file"]
# These ask for kernel facilities and conventions that userspace does not have.
KERNEL_ONLY = ("PREFER_KERNEL_TYPES,PREFER_DEFINED_ATTRIBUTE_MACRO,"
               "PREFER_FALLTHROUGH,VOLATILE,STRCPY,STRNCPY,SSCANF_TO_KSTRTO,"
               "USE_NEGATIVE_ERRNO")
# These are typed, unlike the tests around them.
TEST_TOOLS = ("tests/check", "tests/trace", "tests/tracing/")
BUILD_MODULE = """
rsync -r --exclude={'.*',/build,/qemu} /src/ /tmp/build
make -s -C /in/tools/headers M=/tmp/build -j$(nproc) W=1 KCFLAGS=-Werror C=2
"""


def files(*patterns):
    names = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard",
         "--", *patterns], cwd=TOP, text=True).split("\0")
    found = [name for name in names if (TOP / name).is_file()]
    assert found, f"nothing matches {patterns}"
    return found


def changed(names):
    """Those that differ from the commit in $SINCE, if that is set."""
    if not (since := os.environ.get("SINCE")):
        return names
    same = set(files()) - set(subprocess.check_output(
        ["sh", "-ec", 'git diff -z --name-only --end-of-options "$0" --; '
         "git ls-files -z --others --exclude-standard", since],
        cwd=TOP, text=True).split("\0"))
    return [name for name in names if name not in same] or pytest.skip(
        f"no such file has changed since {since}")


def scripts(suffix, *interpreters):
    def first_line(name):
        return (TOP / name).read_bytes().partition(b"\n")[0].split()

    return [name for name in files() if name.endswith(suffix) or (
        (words := first_line(name)) and words[0].startswith(b"#!") and
        any(word.endswith(interpreters) for word in words))]


def lint(argv, tools=None):
    """Fail if the linter does, and return what it printed."""
    result = subprocess.run(
        sandbox.command(argv, read={"/in/tools": tools} if tools else {}),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.quick
def test_checkpatch_kernel():
    sources = files("drivers/*.[ch]", "compat/*.[ch]", "include/*.h",
                    "kunit/*.[ch]")
    lint([*KERNEL_CHECKPATCH, "--strict", *changed(sources)],
         builds.checkpatch())


def test_checkpatch_userspace():
    sources = files("*.[ch]", ":!drivers", ":!compat", ":!include",
                    ":!kunit", ":!qemu/model", ":!qemu/fabric",
                    ":!qemu/share")
    lint([*KERNEL_CHECKPATCH, "--ignore", KERNEL_ONLY, *changed(sources)],
         builds.checkpatch())


def test_checkpatch_model():
    lint(["/in/tools/scripts/checkpatch.pl", "--no-tree", "--terse", "--file",
          *changed(files("qemu/model/*.[ch]", "qemu/fabric/*.[ch]",
                         "qemu/share/*.[ch]"))],
         builds.qemu_base() / "qemu")


@pytest.mark.quick
def test_model_compiles_without_warnings():
    assert "warning:" not in (builds.qemu() / "model.log").read_text()


def test_sparse_and_extra_warnings():
    changed(files("drivers", "compat", "include", "Kbuild"))
    assert lint(["bash", "-ec", BUILD_MODULE], builds.kernel("distro")) == ""


@pytest.mark.parametrize("part", [
    makefile.removesuffix("/Makefile")
    for makefile in files("userspace/*/Makefile", "qemu/*/Makefile",
                          "tests/*/Makefile", "bench/*/Makefile")])
def test_clang_tidy(part):
    changed(files(part))
    lint(["make", "-C", part, "O=/tmp/build", "QEMU=/in/tools/qemu", "-j2",
          "tidy"], builds.qemu_base())


@pytest.mark.quick
def test_shellcheck():
    lint(["shellcheck", "--external-sources",
          *scripts(".sh", b"sh")])


@pytest.mark.quick
def test_flake8():
    lint(["flake8", *scripts(".py", b"python3")])


def test_mypy():
    sources = [name for name in scripts(".py", b"python3")
               if not name.startswith(("tests/", "Documentation/"))
               or name.startswith((*TEST_TOOLS, "tests/abi/gates/"))]
    # Scripts in different folders may share a name, so each goes alone.
    alone = [name for name in sources
             if not name.startswith(("qemu/", "bench/", *TEST_TOOLS))]
    for group in [set(sources) - set(alone), *([name] for name in alone)]:
        lint(["mypy", *group])
