#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build what lets MPICH's mpirun start programs of Open MPI, laid out as in a guest.
set -euo pipefail

plugins=/out/files$(ompi_info --parsable --path pkglibdir | cut -d: -f3)
mkdir -p "$plugins"
make -C qemu/mpi O="$plugins"
install -D -t /out/files/usr/local/sbin qemu/mpi/mpi-join
