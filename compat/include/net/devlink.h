/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels take a reporter's grace period as an argument. */
#ifndef MTHCA_COMPAT_NET_DEVLINK_H
#define MTHCA_COMPAT_NET_DEVLINK_H

#include_next <net/devlink.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_REPORTER_PERIOD_IN_OPS
#define devlink_health_reporter_create(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#endif

#endif /* MTHCA_COMPAT_NET_DEVLINK_H */
