# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A host that cannot run the lab is told why at once, with the remedy. Each
such host is made in namespaces of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from launcher import TOP, host, sandbox

pytestmark = pytest.mark.host

RUN = TOP / "qemu/run"
ENTER = TOP / "qemu/enter"
NO_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces"
# The last namespace that may be made gives an ordinary user.
ONE_NAMESPACE = "echo 1 >/proc/sys/user/max_user_namespaces"
AS_USER = "unshare", "--map-user=54321", "--map-group=54321"
AS_WEAK_ROOT = "setpriv", "--bounding-set=-sys_admin,-net_admin"
needs_root = pytest.mark.skipif(os.getuid(), reason="only root can give a "
                                "folder to another user")


def on_host(setup, *argv, **variables):
    return subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec",
         f'{setup}\nexec "$@"', "sh", *argv], env={**os.environ, **variables},
        stdin=subprocess.DEVNULL, capture_output=True, text=True)


def refusal(tmp_path, setup, *prefix, **variables):
    result = on_host(setup, *prefix, RUN, "--", "true",
                     XDG_CACHE_HOME=str(tmp_path), **variables)
    assert result.returncode == 125, result.stderr
    assert "building" not in result.stderr
    return result.stderr


def test_missing_tools_are_named_together(tmp_path):
    (tmp_path / "python3").symlink_to(sys.executable)
    assert "sudo apt install bubblewrap mmdebstrap uidmap`" in refusal(
        tmp_path, "", *AS_USER, "env", f"PATH={tmp_path}")


def test_a_container(tmp_path):
    errors = refusal(tmp_path, NO_NAMESPACES, *AS_WEAK_ROOT,
                     container="podman")
    assert "refuses a sandbox (bwrap: " in errors and "--privileged" in errors


def test_a_container_with_a_full_cache():
    sandbox.root()
    result = on_host(NO_NAMESPACES, *AS_WEAK_ROOT, RUN, "--", "true",
                     container="podman")
    assert result.returncode == 125 and "--privileged" in result.stderr
    assert "QEMU has exited" not in result.stderr


@pytest.mark.parametrize("name", host.FORBIDDING)
def test_a_setting_that_forbids_namespaces(monkeypatch, name):
    """Only Ubuntu's kernel has the first, so its file is played."""
    forbids, allows = host.FORBIDDING[name]
    monkeypatch.setattr(host, "CONTAINER_MARKS", ())
    monkeypatch.delenv("container", raising=False)
    monkeypatch.setattr(host, "_text", lambda path: f"{forbids}\n" * (
        path == "/proc/sys/" + name.replace(".", "/")))
    assert f"`sudo sysctl {name}={allows}`" in host._remedy_for_sandbox()


def test_all_that_an_ordinary_user_lacks(tmp_path):
    (tmp_path / "ids").write_text("other:100000:65536\n54321:200000:10\n")
    errors = refusal(tmp_path, f"""{ONE_NAMESPACE}
        mount --bind "$XDG_CACHE_HOME/ids" /etc/subuid
        mount --bind "$XDG_CACHE_HOME/ids" /etc/subgid
        mount -t tmpfs -o size=2g small "$XDG_CACHE_HOME\"""", *AS_USER)
    assert "refuses a sandbox" in errors
    assert "`echo 54321:200010:65536 | sudo tee -a /etc/subuid" in errors
    assert ("needs 6 GiB, but only 2048 MiB are free in "
            f"{tmp_path}/mthca-ng") in errors


def test_too_little_room_for_temporary_files(tmp_path):
    (small := tmp_path / "small").mkdir()
    assert f"1024 MiB are free in {small}, which is" in refusal(
        tmp_path, 'mount -t tmpfs -o size=1g small "$TMPDIR"',
        TMPDIR=str(small))


@pytest.mark.parametrize("setup, prefix", [(NO_NAMESPACES, ()),
                                           ("", AS_WEAK_ROOT)],
                         ids=["privileges", "namespaces"])
def test_root_needs_only_one_of(setup, prefix):
    sandbox.root()
    result = on_host(setup, *prefix, ENTER, "ip", "-o", "link", "show", "up")
    assert result.returncode == 0, result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["lo:"]


def test_the_sandbox_cannot_be_undone(native):
    result = native("sh", "-c", "mount -o remount,rw / || "
                    "mknod /tmp/disk b 8 0", check=False)
    assert result.returncode and "not permitted" in result.stderr


@needs_root
def test_root_in_another_users_folders(tmp_path):
    """Both the checkout and the shared folder are closed to others."""
    for name in "qemu", "Documentation/examples":
        shutil.copytree(TOP / name, tmp_path / name)
    shutil.copy(TOP / "VERSION", tmp_path)
    subprocess.run(["chown", "-R", "54321:54321", tmp_path], check=True)
    subprocess.run(["chmod", "-R", "go=", tmp_path], check=True)
    examples = tmp_path / "Documentation/examples"
    subprocess.run([tmp_path / "qemu/enter", "--share", examples, "mpicc",
                    "-o", "ring", "ring.c"], check=True)
    subprocess.run([RUN, "--card", "rxe", "--share", examples, "--", "cp",
                    "ring", "copy"], stdin=subprocess.DEVNULL, check=True)
    assert (examples / "copy").read_bytes()[:4] == b"\x7fELF"


@pytest.mark.full
def test_a_host_whose_keyring_is_too_old(tmp_path):
    """It has only Debian 11's key, like Ubuntu 22.04."""
    (tmp_path / "few.packages").write_text("less\n")
    shutil.copy(TOP / "qemu/image/roots/debian-keys.asc", tmp_path)
    (tmp_path / "out").mkdir()
    keyring = "/usr/share/keyrings/debian-archive"
    subprocess.run(
        ["unshare", *["--map-root-user", "--map-auto"] * bool(os.getuid()),
         "--mount", "sh", "-ec", f"""
         mount -t tmpfs none /etc/apt/trusted.gpg.d
         [ ! -e {keyring}-keyring.gpg ] || mount --bind \\
             {keyring}-bullseye-stable.gpg {keyring}-keyring.gpg
         exec "$0" mmdebstrap "$PWD/few.packages" out""",
         TOP / "qemu/image/recipes/root.sh"], cwd=tmp_path, check=True)
    assert (tmp_path / "out/etc/debian_version").read_text().startswith("13.")
