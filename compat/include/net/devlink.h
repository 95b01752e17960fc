/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels take devlink's arguments elsewhere, and have one lock for all of it. */
#ifndef MTHCA_COMPAT_NET_DEVLINK_H
#define MTHCA_COMPAT_NET_DEVLINK_H

#include_next <net/devlink.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_REPORTER_PERIOD_IN_OPS
#define devlink_health_reporter_create(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#endif

#ifdef MTHCA_HAVE_DEVICE_IN_DEVLINK_REGISTER
static inline struct devlink *mthca_compat_devlink_alloc(const struct devlink_ops *ops, size_t size,
							 struct device *dev)
{
	struct devlink *devlink = devlink_alloc(ops, size);

	if (devlink)
		devlink->dev = dev;
	return devlink;
}

static inline void mthca_compat_devlink_register(struct devlink *devlink)
{
	/* It cannot fail, though it returns a status. */
	devlink_register(devlink, devlink->dev);
}

#define devlink_alloc		mthca_compat_devlink_alloc
#define devlink_register	mthca_compat_devlink_register
#endif

/*
 * The driver takes this lock only to wait for a running command. Disabling reloads,
 * which it does not offer, passes through the lock that those hold on an older kernel.
 */
#ifndef MTHCA_HAVE_DEVL_LOCK
#ifdef MTHCA_HAVE_DEVLINK_RELOAD_DISABLE
#define devl_lock(devlink)	devlink_reload_disable(devlink)
#else
#define devl_lock(devlink)	((void)(devlink))
#endif
#define devl_unlock(devlink)	((void)(devlink))
#endif

#endif /* MTHCA_COMPAT_NET_DEVLINK_H */
