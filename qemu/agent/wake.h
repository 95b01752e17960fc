/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef WAKE_H
#define WAKE_H

void wake(const char *data);

#endif
