#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Unpack the kernel's source, for builds that leave it untouched.
set -euo pipefail

tar -xf /usr/src/linux-source-6.12.tar.xz -C /out --strip-components=1
