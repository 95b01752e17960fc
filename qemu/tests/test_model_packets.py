# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model's packet code on its own, under ASan and UBSan."""

import subprocess

from launcher import builds, sandbox

BUILD_AND_RUN = """
cd qemu/model
for source in packet.c frame.c tests/packet-fuzz.c; do
    gcc -c -O1 -Wall -Werror -D_GNU_SOURCE -I/in/qemu/include -I/in/qemu/build \\
        -fsanitize=address,undefined -fno-sanitize-recover=all \\
        $(pkg-config --cflags glib-2.0) $source -o /tmp/${source#*/}.o
done
gcc -fsanitize=address,undefined /tmp/*.o -lglib-2.0 -lz -o /tmp/packet-fuzz
/tmp/packet-fuzz
"""


def test_parser_survives_malformed_packets():
    result = subprocess.run(
        sandbox.command(["sh", "-ec", BUILD_AND_RUN],
                        read={"/in/qemu": builds.qemu_base() / "qemu"}),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    assert "ok 2 /packet/malformed" in result.stdout
