# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Look at, change or stop a running cluster. If it is still
starting, all but `stop` wait until it is up."""

import argparse
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from .. import (Failure, command_name, drawing, options, remote, session,
                streams)
from ..agent import CUT_OFF, RelayedAgent
from ..guest import Guest

# A script may have started the launcher only just now.
GRACE_SECONDS = 3
GONE_DOWN = 255     # as ssh has it


def picture(text: str) -> Path:
    if Path(text).suffix.lower() not in drawing.FORMATS:
        raise argparse.ArgumentTypeError(
            f"{text!r} does not end in " + " or ".join(drawing.FORMATS))
    return Path(text)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog=command_name("ctl"),
                                   description=__doc__)
    options.add_version(main)
    verbs = main.add_subparsers(dest="verb", required=True)
    parsers = {verb: verbs.add_parser(verb, help=text) for verb, text in (
        ("status", "show the guests' ports, the switches and the faults"),
        ("draw", "picture the fabric, with its states and faults"),
        ("shell", "open a shell on a guest"),
        ("exec", "run the command that follows -- on a guest"),
        ("link", "pull or plug a cable"),
        ("cable", "join two ports, in place of any cables that they have"),
        ("fault", "make a cable bad where it enters a port, or set a counter"),
        ("power", "cut a guest's power, or restore it and wait until it "
                  "is up"),
        ("qp", "show a guest's QPs as its card holds them"),
        ("get", "read a property of a guest's card, or list their names"),
        ("set", "change a property of a guest's card"),
        ("stop", "end the cluster, and fail if a kernel has warned or the "
                 "model has complained"))}
    for each in main, *parsers.values():
        each.add_argument("--name", type=options.cluster_name,
                          default=argparse.SUPPRESS,
                          help="which cluster, if several are running")
    parsers["status"].add_argument("--json", action="store_true",
                                   help="with every node and cable")
    parsers["draw"].add_argument("file", metavar="FILE.svg", type=picture,
                                 help="or .png, or .pdf")
    at_a_port = "link", "cable", "fault"
    for verb in parsers.keys() - {"status", "draw", "stop"}:
        parsers[verb].add_argument(
            "node", help="a guest, as 1 or node1"
            + ", or a switch, by name or GUID" * (verb in at_a_port))
    parsers["exec"].add_argument("command", nargs="*")
    for verb in at_a_port:
        parsers[verb].add_argument("port", type=options.between(1, 254))
    parsers["cable"].add_argument("far_node")
    parsers["cable"].add_argument("far_port", type=options.between(1, 254))
    parsers["fault"].add_argument(
        "setting", metavar="NAME=VALUE", type=str.strip,
        help="loss, corruption or unanswered in percent, width=1x, speed=SDR, "
             "each ended by the value off; or a counter as perfquery names it")
    parsers["link"].add_argument("state", type=options.word,
                                 choices=("up", "down"))
    parsers["power"].add_argument("state", type=options.word,
                                  choices=("off", "on"))
    parsers["qp"].add_argument("number", nargs="?", type=options.qp_number,
                               help="only this one, such as 0x406")
    for verb in "get", "set":
        parsers[verb].add_argument("property", help="NAME, or cardN.NAME",
                                   nargs="?" if verb == "get" else None)
    parsers["set"].add_argument("value", nargs="?",
                                help="or give NAME=VALUE as one word")
    return main


def find(name: str | None, verb: str) -> str:
    deadline = time.monotonic() + GRACE_SECONDS
    while not (found := [running for running in remote.names()
                         if name in (None, running)]):
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    if len(found) == 1:
        return found[0]
    why = remote.last_failure(name) if name or verb == "stop" else ""
    if not remote.names():
        raise Failure(f"you have no cluster running{why}")
    raise Failure(f"no cluster is named {name!r}; " * bool(name)
                  + "choose one with --name: " + ", ".join(remote.names())
                  + why * bool(name))


def request_of(chosen: argparse.Namespace) -> list[object]:
    match chosen.verb:
        case "status":
            return [chosen.json]
        case "cable":
            return [chosen.node, chosen.port, chosen.far_node, chosen.far_port]
        case "link":
            return [chosen.node, chosen.port, chosen.state == "up"]
        case "fault":
            return [chosen.node, chosen.port, chosen.setting]
        case "power":
            return [chosen.node, chosen.state == "on"]
        case "qp":
            return [chosen.node, chosen.number]
        case "get":
            return [chosen.node, chosen.property]
        case "set" if chosen.value is not None:
            return [chosen.node, chosen.property, chosen.value, os.getcwd()]
        case "set" if "=" in chosen.property:
            return [chosen.node, *chosen.property.split("=", 1), os.getcwd()]
        case "set":
            parser().error("set needs a value")
    return []


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    chosen = parser().parse_args(words[:split])
    command = getattr(chosen, "command", []) + words[split + 1:]
    if bool(command) != (chosen.verb == "exec"):
        parser().error("exec, and only exec, takes -- COMMAND")
    request = request_of(chosen)
    name = find(getattr(chosen, "name", None), chosen.verb)
    if chosen.verb == "stop":
        remote.stop(name)
        return 0
    if chosen.verb == "draw":
        drawing.draw(json.loads(remote.ask(name, "status", True)[1]),
                     chosen.file)
        return 0
    if chosen.verb in ("shell", "exec"):
        connection, cwd = remote.ask(name, "attach", chosen.node)
        guest = Guest(RelayedAgent(connection), f"guest {chosen.node.strip()}",
                      cwd)
        started = time.monotonic()
        status = (session.command([guest], command, float("inf")) if command
                  else session.shell(guest, float("inf")))
        session.explain([], status)
        if command and status > 0:
            with suppress(Failure, OSError):
                session.show_reasons(remote.ask(
                    name, "reasons",
                    time.monotonic() - started)[1].splitlines())
        if status == CUT_OFF:
            streams.say(f"{guest.name} has gone down")
        return GONE_DOWN if status == CUT_OFF else status
    if text := remote.ask(name, chosen.verb, *request)[1]:
        streams.OUTPUTS["stdout"].put(os.fsencode(f"{text}\n")).result()
    return 0
