# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_compile_options(-include "${CMAKE_CURRENT_SOURCE_DIR}/compat/rdma-core.h")
