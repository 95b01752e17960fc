/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* guard() came with Linux 6.5, and with late releases of the stable kernels before it. */
#ifndef MTHCA_COMPAT_LINUX_MUTEX_H
#define MTHCA_COMPAT_LINUX_MUTEX_H

#include_next <linux/mutex.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_MUTEX_GUARD
static inline struct mutex *mthca_compat_lock(struct mutex *lock)
{
	mutex_lock(lock);
	return lock;
}

static inline void mthca_compat_unlock(struct mutex **lock)
{
	mutex_unlock(*lock);
}

#define guard(type) \
	struct type *__UNIQUE_ID(guard) __maybe_unused \
		__attribute__((__cleanup__(mthca_compat_unlock))) = mthca_compat_lock
#endif

#endif /* MTHCA_COMPAT_LINUX_MUTEX_H */
