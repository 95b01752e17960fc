// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Built outside rdma-core, the provider can outlive the libibverbs that it was
 * built for. It offers itself only to a release that is known to agree.
 */
#include <config.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "rdma-core.h"

/*
 * Only the library's file name has the release: libibverbs.so.1.14.56.1. For a
 * renamed copy this returns 0, which leaves the private ABI's number to go by.
 */
static unsigned int running_release(void)
{
	const char *version;
	unsigned int major;
	char path[PATH_MAX];
	Dl_info library;

	if (!dladdr(verbs_register_driver, &library) ||
	    !realpath(library.dli_fname, path))
		return 0;

	version = strstr(strrchr(path, '/'), ".so.");
	/* NOLINTNEXTLINE(cert-err34-c): a number out of range agrees with nothing */
	return version && sscanf(version, ".so.%*u.%*u.%u", &major) == 1 ? major : 0;
}

void mthca_register_if_release_agrees(const struct verbs_device_ops *ops)
{
	unsigned int release = running_release();

	if (!release ||
	    (release >= MTHCA_FIRST_RELEASE && release <= MTHCA_LAST_RELEASE)) {
		verbs_register_driver(ops);
		return;
	}

	/* verbs_err() needs a context. mthca-check looks for this line. */
	(void)fprintf(stderr,
		      "mthca-ng: the provider was built for rdma-core %s and cannot run under %u: rebuild it\n",
		      MTHCA_BUILT_FOR, release);
}
