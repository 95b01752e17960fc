# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A guest through all its boots: commands, QMP, power, and its complaints."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from . import Failure, arrival, saved, space, streams
from .agent import CUT_OFF, Agent, Job, Sink
from .config import Config
from .emulator import Emulator
from .guest import Guest
from .logs import Logs
from .machine import Cables
from .supply import Supply

BOOT_SECONDS = 600
SILENCE_SECONDS = 120
STALL_SECONDS = 2
SHUTDOWN_SECONDS = 300
# Its cable may be pulled, or the subnet manager's node be off.
PORT_SECONDS = 60
CABLE_FAULTS = ("loss", "corruption", "width", "speed")


class Node(Guest):
    def __init__(self, config: Config, number: int, supply: Supply,
                 plug: Callable[[int], Cables],
                 watch_cluster: Callable[[], None],
                 subnets: dict[int, bool] | None = None) -> None:
        """`plug` gives the cables for the boot with that number. `subnets` has
        the ports to wait for, and whether each is to run a manager."""
        self.number = number
        self.name = f"node {number}"
        self.cwd = "/root"
        self.port = 1               # the first that is cabled
        self.work = supply.work     # QEMU's /out
        self.logs = Logs(self.work, number)
        # A debugger may stop a guest for as long as it likes.
        self.silence_seconds = float("inf") if config.gdb else SILENCE_SECONDS
        self.boots = 0
        self.ready = threading.Event()      # it takes commands
        self.off = threading.Event()
        self._config = config
        self._supply = supply
        self._plug = plug
        self._watch_cluster = watch_cluster
        self._looked = self._stalled = time.monotonic()
        self._failure: Exception | None = None
        self._switching = threading.Lock()
        self._starting = threading.Lock()   # until a boot has QEMU and agent
        self._wanted = False
        self._subnets = subnets
        self.pulled: dict[int, bool] = {}
        self.faults: dict[tuple[int, str], str] = {}
        self._qemu: Emulator | None = None
        self.off.set()

    def power_on(self) -> None:
        with self._switching:
            if self.off.is_set():
                self._wanted = True
                started = threading.Event()
                threading.Thread(target=self._live, args=[started],
                                 daemon=True).start()
                started.wait()
        self._raise_failure()

    def power_off(self) -> None:
        """At once, as when the plug is pulled."""
        with self._switching:
            self._wanted = False
            while self._qemu and not (self.off.is_set() or self._failure):
                self._qemu.kill()
                self.off.wait(0.1)

    def reboot(self, command: str = "reboot", timeout: float = BOOT_SECONDS
               ) -> None:
        """As its administrator would. Returns once it takes commands again."""
        self.wait_until_ready()
        boots = self.boots
        self.start(command)
        if not any(self.boots > boots for _ in self.turns(timeout)):
            raise self._gone(f"it has not come back after {timeout:g} s")
        self.wait_until_ready()

    def shut_down(self) -> None:
        """Ask the guest to put its disk in order and go off."""
        if not self.off.is_set():
            Guest(self.agent, self.name).start(["poweroff"])

    def wait_until_off(self, deadline: float) -> bool:
        """Gives up on a guest that has crashed or is silent."""
        while not self.off.wait(0.1):
            if (self._failure or time.monotonic() > deadline
                    or self._silence() > SHUTDOWN_SECONDS / 5):
                return False
        return True

    def stop(self) -> None:
        with self._starting:
            self._wanted = False
        if self._qemu:
            self._qemu.close()

    def _live(self, started: threading.Event) -> None:
        """From power on to power off. QEMU must not outlive this thread."""
        try:
            while self._run_once(started) and self._wanted:
                streams.say(f"{self.name} reboots")
        except Exception as failure:
            self._failure = failure
        else:
            agent = self.agent
            self.off.set()
            agent.cut_off_jobs()
        finally:
            started.set()

    def _start_qemu(self, restore: bool) -> Emulator:
        cables = self._plug(self.boots)
        self.port = 2 if "cable2" in cables and "cable1" not in cables else 1
        if self._qemu:
            self._qemu.close()
        self._qemu = Emulator(
            partial(self._supply.command, self._config, self.number, cables,
                    restore), cables.values(), self.logs.qemu)
        return self._qemu

    def _run_once(self, started: threading.Event) -> bool:
        """Whether the guest has asked to boot again."""
        restore = bool(self._supply.saved) and not self._qemu
        with self._starting:
            if self._qemu and not self._wanted:
                return False
            qemu = self._start_qemu(restore)
            self.agent = Agent(qemu.channel, partial(self._greet, False))
        self.off.clear()
        started.set()
        with suppress(OSError):
            qemu.tell(saved.RESTORE * restore + [
                ("qom-set", {"path": "card0", "property": f"link{pulled}-up",
                             "value": False})
                for pulled in self.pulled if self.pulled[pulled]] + [
                ("qom-set", {"path": "card0", "property": f"link{end}-fault",
                             "value": setting})
                for (end, _), setting in self.faults.items()])
        reason = ""
        for event in qemu.events():
            if event.get("event") == "RESUME" and restore:
                restore = False
                self._greet(True)
            elif event.get("event") == "SHUTDOWN":
                reason = event["data"]["reason"]
            elif space.is_blamed(str(event)):
                # QEMU pauses for good, even if there is room a moment later.
                self._failure = self._supply.place.full()
        self.ready.clear()
        if self._wanted and not self.logs.end_on_purpose(
                reason, self.agent.up.is_set()):
            raise self._gone(f"QEMU has exited with status {qemu.status()}")
        self.agent.gone.wait()
        if again := self._wanted and reason == "guest-reset":
            self.agent.cut_off_jobs()
        elif self._wanted:
            streams.say(f"{self.name} has turned itself off")
        return again

    def _greet(self, restored: bool) -> None:
        """For each new kernel, which kexec may have started too."""
        # The agent's thread may get here before its maker has stored it.
        with self._starting:
            guest = Guest(self.agent, self.name)
        self.ready.clear()
        self.boots += 1
        threading.Thread(target=self._arrive, daemon=True,
                         args=[guest, restored]).start()

    def _arrive(self, guest: Guest, restored: bool) -> None:
        config, later = self._config, self.boots > 1
        job = arrival.settle(
            guest, config,
            arrival.environment(config, self.number, self.port,
                                self.boots - 1),
            self._subnets or {self.port: self.number == 0},
            b"" if later else self._supply.files, restored)
        job.ended.wait()
        if job.status == CUT_OFF:
            return
        if job.status and not later:
            self._failure = Failure(f"{self.name} could not be set up:\n"
                                    f"{job.stderr}")
            return
        if config.share:
            self.cwd = job.stdout or "/share"
        if later and config.loads_driver() and not job.status:
            job = guest.start([f"PATIENCE={PORT_SECONDS}", "rdma-up"])
            job.ended.wait()
        if job.status > 0:
            streams.say(f"{self.name} is back, but "
                        + job.stderr.partition("\n")[0])
        if job.status != CUT_OFF:
            self.ready.set()

    def wait_until_ready(self) -> None:
        while not self.ready.is_set():
            if self.off.is_set():
                raise Failure(f"{self.name} is off")
            self.wait_for(self.ready, 0)

    def start(self, command: str | Sequence[str], *, sink: Sink | None = None,
              stdin: bool = False,
              terminal: tuple[int, int] | None = None) -> Job:
        self.wait_until_ready()
        return super().start(command, sink=sink, stdin=stdin,
                             terminal=terminal)

    def wait_for(self, event: threading.Event, timeout: float) -> bool:
        """Wait, but raise as soon as the guest has died or hung."""
        deadline = time.monotonic() + timeout
        while not event.wait(0.1):
            # This node may be waiting for another.
            self._watch_cluster()
            limit = (self.silence_seconds if self.agent.up.is_set()
                     else max(BOOT_SECONDS, self.silence_seconds))
            if not self.off.is_set() and self._silence() > limit:
                raise self._gone("the guest hangs: it has not answered for "
                                 f"{limit:g} s")
            if time.monotonic() > deadline:
                return False
        return True

    def turns(self, timeout: float) -> Iterator[None]:
        """For polling, at least once. Each pause notices a guest's crash."""
        deadline = time.monotonic() + timeout
        yield
        while time.monotonic() <= deadline:
            self.wait_for(threading.Event(), 0)
            yield

    def _silence(self) -> float:
        """Seconds without a word, since the host last held us or QEMU up."""
        assert self._qemu
        now, looked = time.monotonic(), self._looked
        self._looked = now
        quiet = now - self.agent.last_heard > STALL_SECONDS
        if quiet and (now - looked > STALL_SECONDS or self._qemu.is_stopped()):
            self._stalled = now
        return now - max(self.agent.last_heard, self._stalled)

    def qmp(self, name: str, **arguments: object) -> Any:
        if self.off.is_set() or not self._qemu:
            raise Failure(f"{self.name} is off")
        try:
            return self._qemu.ask(name, **arguments)
        except Failure as error:
            raise Failure(f"{self.name}: {error}") from error

    def get(self, name: str, card: int = 0) -> Any:
        """Read a property of the model."""
        return self.qmp("qom-get", path=f"card{card}", property=name)

    def set(self, name: str, value: object, card: int = 0) -> None:
        self.qmp("qom-set", path=f"card{card}", property=name, value=value)

    def pull(self, port: int, pulled: bool) -> None:
        """A cable that no fabric holds. It stays so through a reboot."""
        self.pulled[port] = pulled
        if not self.off.is_set():
            self.set(f"link{port}-up", not pulled)

    def fault(self, port: int, setting: str) -> None:
        """A fault of the cable stays through a reboot; a count does not."""
        self.set(f"link{port}-fault", setting)
        if (name := setting.partition("=")[0].strip().lower()) in CABLE_FAULTS:
            self.faults[port, name] = setting

    def complaints(self) -> list[str]:
        """Kernel warnings and model violations since the last call."""
        return [f"{self.name}: {complaint}"
                for complaint in self.logs.complaints()]

    def watch(self) -> None:
        failed = self._failure
        self.logs.watch()
        if failed and self.logs.panicked:
            raise Failure(f"{self.name}: the kernel has crashed")
        if failed:
            raise failed

    def _raise_failure(self) -> None:
        if self._failure:
            self.watch()

    def _gone(self, why: str) -> Failure:
        return Failure("\n".join([f"{self.name}: {why}", *self.logs.tails()]))
