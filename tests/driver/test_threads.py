# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A thread that waits for firmware holds up no other."""

import pytest

from bench.kernel import guest, paths
from storage import send_file


@pytest.mark.full
@pytest.mark.ib_cluster()
def test_threads_of_one_context_deregister_together(node):
    send_file(node, guest.tools() / "verbs", "/tmp/verbs")
    node.run("chmod +x /tmp/verbs")
    assert paths.deregistrations_in_flight(node, "/tmp/verbs") == paths.THREADS
