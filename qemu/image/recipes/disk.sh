#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The guests' disk. They never write to it, so it needs no journal.
set -euo pipefail

mke2fs -t ext4 -O ^has_journal,^metadata_csum -d /in/root /out/root.ext4 8G
