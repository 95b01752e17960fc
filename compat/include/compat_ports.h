/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Until Linux 5.13 a port's number had 8 bits. compat_ops.h explains the macros. */
#ifndef MTHCA_COMPAT_PORTS_H
#define MTHCA_COMPAT_PORTS_H

#include "compat_probed.h"

#ifndef MTHCA_HAVE_WIDE_PORTS
int __mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int __mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);
int __mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int __mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *change);
int __mthca_get_port_immutable(struct ib_device *ibdev, u32 port,
			       struct ib_port_immutable *immutable);
int __mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			size_t *out_size, u16 *out_pkey_index);

static inline int mthca_query_port(struct ib_device *ibdev, u8 port, struct ib_port_attr *attr)
{
	return __mthca_query_port(ibdev, port, attr);
}

static inline int mthca_query_pkey(struct ib_device *ibdev, u8 port, u16 index, u16 *pkey)
{
	return __mthca_query_pkey(ibdev, port, index, pkey);
}

static inline int mthca_query_gid(struct ib_device *ibdev, u8 port, int index, union ib_gid *gid)
{
	return __mthca_query_gid(ibdev, port, index, gid);
}

static inline int mthca_modify_port(struct ib_device *ibdev, u8 port, int mask,
				    struct ib_port_modify *change)
{
	return __mthca_modify_port(ibdev, port, mask, change);
}

static inline int mthca_get_port_immutable(struct ib_device *ibdev, u8 port,
					   struct ib_port_immutable *immutable)
{
	return __mthca_get_port_immutable(ibdev, port, immutable);
}

static inline int mthca_process_mad(struct ib_device *ibdev, int flags, u8 port,
				    const struct ib_wc *wc, const struct ib_grh *grh,
				    const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
				    u16 *out_pkey_index)
{
	return __mthca_process_mad(ibdev, flags, port, wc, grh, in, out, out_size, out_pkey_index);
}

#define mthca_query_port(...)		__mthca_query_port(__VA_ARGS__)
#define mthca_query_pkey(...)		__mthca_query_pkey(__VA_ARGS__)
#define mthca_query_gid(...)		__mthca_query_gid(__VA_ARGS__)
#define mthca_modify_port(...)		__mthca_modify_port(__VA_ARGS__)
#define mthca_get_port_immutable(...)	__mthca_get_port_immutable(__VA_ARGS__)
#define mthca_process_mad(...)		__mthca_process_mad(__VA_ARGS__)
#endif

#endif /* MTHCA_COMPAT_PORTS_H */
