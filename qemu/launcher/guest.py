# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running commands in a guest, through its agent."""

import signal
import threading
from collections.abc import Sequence

from . import Failure
from .agent import CUT_OFF, SHELL, Agent, Job, Sink

__tracebackhide__ = True    # pytest then points at the test's own line


class Guest:
    def __init__(self, agent: Agent, name: str, cwd: str = "/root") -> None:
        self.agent = agent
        self.name = name
        self.cwd = cwd

    def start(self, command: str | Sequence[str], *, sink: Sink | None = None,
              stdin: bool = False,
              terminal: tuple[int, int] | None = None) -> Job:
        """Start a shell line or an argument list."""
        argv = [*SHELL, command] if isinstance(command, str) else command
        job = self.agent.start(argv, self.cwd, sink, terminal)
        if not stdin:
            self.agent.feed(job, b"")
        return job

    def wait(self, job: Job, timeout: float = 300, check: bool = True) -> Job:
        what = f"`{job.command}`"
        if not self.wait_for(job.ended, timeout):
            self.agent.signal(job, signal.SIGKILL)
            raise Failure(f"{self.name}: {what} was still running "
                          f"after {timeout:g} s\n{job.stdout}{job.stderr}")
        if check and job.status == CUT_OFF:
            raise Failure(f"{self.name} went down during {what}")
        if check and job.status:
            raise Failure(f"{self.name}: {what} exited with "
                          f"{job.status}\n{job.stdout}{job.stderr}")
        return job

    def run(self, command: str | Sequence[str], timeout: float = 300,
            check: bool = True) -> Job:
        return self.wait(self.start(command), timeout, check)

    def wait_for(self, event: threading.Event, timeout: float) -> bool:
        gone = self.agent.gone.is_set()
        if event.wait(max(timeout, 0.1)):
            return True
        if gone:
            raise Failure("the cluster has ended")
        return False
