#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build the program that runs the launcher's commands in a guest.
set -euo pipefail

make -C qemu/agent O=/out
