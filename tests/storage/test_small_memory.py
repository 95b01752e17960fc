# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Writing pages out must never wait for memory."""

import re

import pytest

from bench.consumers import NFS, NVME
from storage import FAST_PAIR, MIB, seeds, session

# With less, the debug kernel leaves too little to mount NFS.
MEMORY_MIB, TIMES = 384, 3
PATIENCE = 3000

# Bounce buffers would take 64 MiB of it, and no device here needs them.
pytestmark = [pytest.mark.full, pytest.mark.ib_cluster(
    **FAST_PAIR, kernel="debug", memory=MEMORY_MIB,
    kernel_options=("kmemleak=off", "dma_debug=off", "swiotlb=noforce"))]

# The server is as small as the client, so its disk cannot be in memory.
ON_DISK = "store=/srv/disk.img; truncate --size 2G $store"
FIO = (f"fio --name=file --filename=/mnt/file --size={TIMES * MEMORY_MIB}M "
       "--thread --rw=write --bs=1M --fallocate=none --verify=xxhash "
       "--verify_interval=4096 --verify_header_seed=1 --verify_state_save=0")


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
    fio = f"{FIO} --randseed={next(seeds)}"
    link.client.run(f"{fio} --do_verify=0 --end_fsync=1", PATIENCE)
    assert (pages_reclaimed(link.client) - before) * 4096 > MEMORY_MIB * MIB
    link.client.run(f"{fio} --verify_only --direct=1", PATIENCE)

    if consumer is NVME:
        link.client.run("umount /mnt")
    link.detach()
    for node in nodes:
        node.run(r"grep 'debug_locks: *1$' /proc/lockdep_stats")
