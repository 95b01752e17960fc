# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The pytest plugin, which Documentation/pytest.md describes."""

import itertools
import re
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from . import Failure, cache, cluster, marks, streams
from .config import Config
from .scripted import ScriptedCluster

MARK = "ib_cluster"
LONGEST_FOLDER_NAME = 100
STARTED = pytest.StashKey[float]()
HAS_FAILED = pytest.StashKey[bool]()

Wrapper = Generator[None, Any, None]


class Clusters:
    """At most one runs, and it is kept for whoever next wants its like."""

    def __init__(self, logs: Path) -> None:
        self.running: ScriptedCluster | None = None
        self.logs = self._all_logs = logs
        self.before_stop: Callable[[ScriptedCluster], None] = lambda _: None
        self._stack = ExitStack()

    def provide(self, config: Config,
                name: str = "cluster") -> ScriptedCluster:
        if self.running is None or self.running.config != config:
            self.stop()
            self.logs = self._new_folder(name)
            nodes = self._stack.enter_context(
                cluster.boot(config, self.logs, kind=ScriptedCluster))
            assert isinstance(nodes, ScriptedCluster)
            self.running = nodes
        return self.running

    def stop(self) -> None:
        """Raises Failure for a complaint that nobody has taken yet."""
        nodes, self.running = self.running, None
        with self._stack:
            if nodes:
                self.before_stop(nodes)

    def _new_folder(self, name: str) -> Path:
        """Tests may have equal names, and may run in several processes."""
        name = re.sub(r"[^\w.-]+", "-", name,
                      flags=re.ASCII)[:LONGEST_FOLDER_NAME].strip("-")
        for number in itertools.count(1):
            folder = self._all_logs / (name + f"-{number}" * (number > 1))
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return folder


CLUSTERS = pytest.StashKey[Clusters]()


def keywords_of(item: pytest.Item) -> dict[str, Any]:
    """Of all its marks. The closest one has the last word."""
    found: dict[str, Any] = {}
    for mark in reversed(list(item.iter_markers(MARK))):
        if mark.args:
            raise Failure("it takes only keywords, such as nodes=2")
        found |= mark.kwargs
    return found


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("mthca-lab").addoption(
        "--ib-logs", type=Path, metavar="DIR",
        help="keep each InfiniBand cluster's logs in a folder there")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARK}(nodes=1, reuse=False, ...): describes the fixture "
        f"{MARK}, with the options of `mthca-lab run` as keywords")


@pytest.fixture(scope="session")
def ib_clusters(pytestconfig: pytest.Config,
                tmp_path_factory: pytest.TempPathFactory
                ) -> Iterator[Clusters]:
    """Starts and stops the clusters that ib_cluster gives."""
    def announce(message: str) -> None:
        """A first build takes many minutes, and must not look like a hang."""
        with capture.global_and_fixture_disabled():
            streams.say(message)

    logs = pytestconfig.getoption("ib_logs")
    clusters = pytestconfig.stash[CLUSTERS] = Clusters(
        pytestconfig.invocation_params.dir / logs if logs
        else tmp_path_factory.mktemp("ib-logs"))
    capture: Any = pytestconfig.pluginmanager.getplugin("capturemanager")
    with pytest.MonkeyPatch.context() as patch:
        if capture:
            patch.setattr(cache, "say", announce)
        yield clusters
        clusters.stop()


@pytest.fixture
def ib_cluster_config(request: pytest.FixtureRequest) -> Config:
    """What the test's ib_cluster marks describe."""
    try:
        keywords = keywords_of(request.node)
        keywords.pop("reuse", None)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(request.path.parent)
            return marks.config(keywords)
    except Failure as failure:
        message = f"the mark {MARK} is wrong: {failure}"
    pytest.fail(message, pytrace=False)


@pytest.fixture
def ib_cluster(request: pytest.FixtureRequest, ib_clusters: Clusters,
               ib_cluster_config: Config) -> ScriptedCluster:
    """A list of guests whose InfiniBand ports are active."""
    try:
        return ib_clusters.provide(ib_cluster_config, request.node.name)
    except Failure as failure:
        message = str(failure)
    pytest.fail(message, pytrace=False)


def _clusters_of(item: pytest.Item) -> Clusters | None:
    """If the test has been given the one that runs."""
    clusters = item.config.stash.get(CLUSTERS, None)
    given = (getattr(item, "funcargs", None) or {}).values()
    if clusters and clusters.running and any(
            value is clusters.running for value in given):
        return clusters
    return None


def pytest_runtest_setup(item: pytest.Item) -> None:
    item.stash[STARTED] = time.monotonic()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    """With explain=True, the last reasons are the test's output too."""
    yield
    if (clusters := _clusters_of(item)) and clusters.running:
        clusters.running.pass_reasons_on()
        streams.drain(0)


def _fail(report: pytest.TestReport, why: str) -> None:
    if report.failed:
        report.sections.append(("kernel and model", why))
    else:
        report.outcome, report.longrepr = "failed", why
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item,
                              call: pytest.CallInfo[None]) -> Wrapper:
    """A kernel warning, or a violation of the card's rules, fails the test."""
    report = (yield).get_result()
    clusters = _clusters_of(item)
    # The test may expect a complaint of the boot, and take it.
    if not (clusters and clusters.running) or (call.when == "setup"
                                               and report.passed):
        return
    nodes = clusters.running
    if complaints := nodes.complaints():
        _fail(report, "\n".join(complaints))
    if report.failed:
        reasons = nodes.unsaid_reasons(item.stash.get(STARTED, 0))
        report.sections.append(("InfiniBand cluster", "\n".join([
            *["The last failures and drops, of which explain=True shows all:"]
            * bool(reasons), *(f"  {line}" for line in reasons),
            f"The logs are in {clusters.logs}"])))
    if report.failed or hasattr(report, "wasxfail"):
        item.stash[HAS_FAILED] = True
    if call.when == "teardown" and (item.stash.get(HAS_FAILED, False)
                                    or not keywords_of(item).get("reuse")):
        try:
            clusters.stop()
        except Failure as failure:
            _fail(report, str(failure))
