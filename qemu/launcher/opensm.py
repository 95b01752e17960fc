# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A site's settings for OpenSM, and the files that go with them."""

import os
import re
from pathlib import Path

from . import Failure

FOLDER = "/etc/opensm"
MOST_BYTES = 16 << 20
SETTING = re.compile(r"\s*([a-z][a-z0-9_]*)(?:\s+(.*?))?\s*")
# OpenSM reads these although no setting names them.
USUAL = ("partitions.conf", "qos-policy.conf", "prefix-routes.conf",
         "torus-2QoS.conf", "per-module-logging.conf")
WRITTEN = ("log_file", "perfmgr_dump_file", "event_db_dump_file")


def _text(path: Path) -> str:
    """As OpenSM needs it, whichever editor has saved it."""
    with open(path, "rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Failure(f"{path} is larger than {MOST_BYTES >> 20} MiB")
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return re.sub(r"\r\n?", "\n", text).replace("\xa0", " ") + "\n"


def files(settings: Path) -> dict[str, str]:
    """By their paths in the guest. Those that the settings name are looked
    for beside them, since their paths are the site's."""
    found = {f"{FOLDER}/{name}": _text(settings.with_name(name))
             for name in USUAL if settings.with_name(name).is_file()}
    lines = []
    for number, line in enumerate(_text(settings).split("\n"), 1):
        if not (setting := SETTING.fullmatch(line.partition("#")[0])):
            if line.partition("#")[0].strip():
                raise Failure(f"{settings}: line {number} is not a setting "
                              f"of OpenSM: {line.strip()[:60]!r}")
            continue
        name, value = setting[1], (setting[2] or "").strip("\"'")
        base = os.path.basename(value)
        if name == "daemon" or name in WRITTEN and base:
            continue
        if re.search("_file(_name)?$", name) and value not in ("", "(null)"):
            if settings.with_name(base or "?").is_file():
                found[f"{FOLDER}/{base}"] = _text(settings.with_name(base))
                line = f"{name} {FOLDER}/{base}"
            elif base not in USUAL:
                raise Failure(f"{settings}: line {number} names {value}, and "
                              f"there is no {base} beside the settings")
        lines.append(line)
    return found | {f"{FOLDER}/opensm.conf": "\n".join([*lines, ""])}
