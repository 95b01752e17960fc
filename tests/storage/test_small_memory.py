# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Writing pages out must never wait for memory."""

import re

import pytest

from bench.consumers import NFS, NVME
from storage import FAST_PAIR, MIB, seeds, session

# With less, the debug kernel leaves too little to mount NFS.
MEMORY_MIB, TIMES = 384, 3
PATIENCE = 3000

pytestmark = [pytest.mark.full, pytest.mark.guests(
    **FAST_PAIR, kernel="debug", memory=MEMORY_MIB,
    kernel_options=("kmemleak=off", "dma_debug=off"))]

# The server is as small as the client, so its disk cannot be in memory.
ON_DISK = "store=/srv/disk.img; truncate --size 2G $store"


def pages_reclaimed(node):
    return sum(map(int, re.findall(r"pgsteal_(?:kswapd|direct) (\d+)",
                                   node.run("cat /proc/vmstat").stdout)))


@pytest.mark.parametrize("consumer, client", [(NFS, 0), (NVME, 1)],
                         ids=["nfs-mem-free", "nvme-tavor-mode"])
def test_a_file_larger_than_memory(nodes, consumer, client):
    link = session(nodes, consumer, client)
    link.serve(ON_DISK)
    link.attach()
    if consumer is NVME:
        link.client.run(f"mkfs.ext4 -qE nodiscard,lazy_journal_init "
                        f"{link.path} && mount {link.path} /mnt")
    # Dirty pages are then written because memory is short, not ahead of that.
    link.client.run("sysctl vm.dirty_ratio=90 vm.dirty_background_ratio=80")

    before = pages_reclaimed(link.client)
    blocks = f"{MIB} {TIMES * MEMORY_MIB} {next(seeds)} /mnt/file"
    link.client.run(f"checked-io write-back {blocks} >/dev/null", PATIENCE)
    assert (pages_reclaimed(link.client) - before) * 4096 > MEMORY_MIB * MIB
    link.client.run(f"checked-io read {blocks}", PATIENCE)

    if consumer is NVME:
        link.client.run("umount /mnt")
    link.detach()
    for node in nodes:
        node.run(r"grep 'debug_locks: *1$' /proc/lockdep_stats")
