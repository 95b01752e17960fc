/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the provider's headers use, and those of rdma-core before 37 lack. */
#ifndef MTHCA_COMPAT_HELPERS_H
#define MTHCA_COMPAT_HELPERS_H

#include <config.h>

#include <infiniband/driver.h>
#include <util/util.h>

#ifndef BIT
#define BIT(n) (1UL << (n))
#endif

#ifndef FIELD_GET
#define FIELD_GET(mask, word) ((typeof(mask))(((word) & (mask)) >> __builtin_ctzll(mask)))
#define FIELD_PREP(mask, value) (((typeof(mask))(value) << __builtin_ctzll(mask)) & (mask))
#endif

/* align_down() came in the same release, and is no macro. */
#ifndef GENMASK_ULL
#define GENMASK_ULL(high, low) ((~0ULL << (low)) & (~0ULL >> (63 - (high))))
#define align_down(value, size) ((value) & ~((unsigned long)(size) - 1))
#endif

#ifndef verbs_err
#define MTHCA_COMPAT_LOG
#define VERBS_LOG_ERR 1
#define VERBS_LOG_DEBUG 4

__attribute__((format(printf, 3, 4))) void __verbs_log(struct verbs_context *ctx, uint32_t level,
						       const char *format, ...);

#define verbs_err(ctx, ...) __verbs_log(ctx, VERBS_LOG_ERR, __VA_ARGS__)
#define verbs_debug(ctx, ...) __verbs_log(ctx, VERBS_LOG_DEBUG, __VA_ARGS__)
#endif

#endif
