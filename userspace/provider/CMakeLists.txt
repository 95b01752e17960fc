# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# For use as providers/mthca in an rdma-core tree; see Documentation/provider.md.
add_definitions(-DMTHCA_NG_VERSION="@VERSION@")
rdma_provider(mthca
  ah.c
  backlog.c
  bind.c
  buf.c
  cq.c
  device.c
  identity.c
  mr.c
  notify.c
  operation.c
  pages.c
  pd.c
  poll.c
  poll_ex.c
  qp.c
  qp_table.c
  record.c
  recv.c
  refusal.c
  send.c
  send_ex.c
  srq.c
  wq.c
)
