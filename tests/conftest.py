# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Fixtures for the scenarios; Documentation/testing.md shows their use."""

import subprocess
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import pytest

import line_coverage
from bench.variant import Variant
from launcher import TOP, Failure
from launcher.config import HALVES

pytest_plugins = ["launcher.plugin"]

# No test in these files boots a guest without asking for a fixture.
HOST_FILES = ("test_check_targets.py", "test_install.py",
              "test_kernel_configurations.py", "test_launcher_streams.py",
              "test_lint.py", "test_provider*.py", "model/*.py")


def is_instrumented(config):
    return (config.kernel == "debug" and config.driver == "ng"
            and not config.driver_edits)


def pytest_addoption(parser):
    for half in "driver", "provider":
        parser.addoption(f"--{half}", choices=HALVES, default="ng",
                         help=f"the {half} for tests that name none")
    parser.addoption("--kernel", default="distro",
                     help="the kernel for tests that name none")
    parser.addoption("--coverage", type=Path, metavar="DIR",
                     help="keep which lines each debug guest's driver ran")
    parser.addoption("--claims", type=Path, metavar="DIR",
                     help="share the tests with other runs that name DIR")
    parser.addoption("--host-first", action="store_true",
                     help="with --claims, begin with tests that boot nothing")


def config_of(item):
    """Merge the test's own marks, the closest last; None without any."""
    marks = [mark for mark in item.iter_markers("ib_cluster")
             if "reuse" not in mark.kwargs]
    if not marks:
        return None
    settings = {name: item.config.getoption(name)
                for name in ("driver", "provider", "kernel")}
    for mark in reversed(marks):
        settings.update(mark.kwargs)
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    for name in "card", "driver", "provider":
        if name in parameters:
            settings[name] = parameters[name]
    return Variant(**settings)


def pytest_itemcollected(item):
    if (config := config_of(item)) and is_instrumented(config):
        item.add_marker("instrumented")
    if "guests" in item.fixturenames:
        item.add_marker(pytest.mark.ib_cluster(
            reuse=not item.get_closest_marker("spoils")))
    elif any(map(item.path.match, HOST_FILES)):
        item.add_marker("host")


def needs_debug_kernel(item):
    return (config_of(item) or Variant()).kernel == "debug"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    first_use = {None: 0}
    # The debug kernel's guests go last, as it may still be being built.
    items.sort(key=lambda item: (
        needs_debug_kernel(item),
        first_use.setdefault(config_of(item), len(first_use)),
        item.get_closest_marker("spoils") is not None))


def batches(items):
    """Tests stay together if they share a boot, or else a file."""
    found = {}
    for item in items:
        boots = "nodes" in item.fixturenames
        shared = (config_of(item) or Variant()) if boots else item.path
        found.setdefault((shared, is_host(item)), []).append(item)
    return list(found.values())


def is_host(item):
    return item.get_closest_marker("host") is not None


def pytest_runtestloop(session):
    """Run each batch that no other run has claimed."""
    options = session.config.option
    if not options.claims or options.collectonly or session.testsfailed:
        return None

    def turn(numbered):
        first = numbered[1][0]
        return needs_debug_kernel(first), is_host(first) != options.host_first

    for number, batch in sorted(enumerate(batches(session.items)), key=turn):
        try:
            (options.claims / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        for item, following in zip_longest(batch, batch[1:]):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
    return True


def pytest_runtest_logreport(report):
    """A run is long, so show each failure when it happens."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)


@pytest.fixture(scope="session")
def guests(pytestconfig, ib_clusters):
    def save_coverage(nodes):
        for node in nodes if is_instrumented(nodes.config) else []:
            # A guest that a test has ended has nothing to give.
            with suppress(Failure):
                line_coverage.save_driver(node, folder)

    if folder := pytestconfig.getoption("coverage", None):
        ib_clusters.before_stop = save_coverage
    return ib_clusters


@pytest.fixture
def ib_cluster_config(request, guests):
    """Our marks may name what no option of the launcher's does."""
    return config_of(request.node) or Variant()


@pytest.fixture
def nodes(ib_cluster):
    return ib_cluster


@pytest.fixture
def node(nodes):
    return nodes[0]


@pytest.fixture
def native():
    """Runs a command in the Debian 13 root, in the checkout."""
    def run(*argv, cross=False, check=True):
        result = subprocess.run(
            [TOP / "qemu/enter", *["--root=cross"] * cross, *argv],
            stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert not (check and result.returncode), result.stdout + result.stderr
        return result
    return run


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, []))
        for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed"
          + f", {skipped} skipped" * bool(skipped))
