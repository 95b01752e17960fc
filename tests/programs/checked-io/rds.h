/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CHECKED_IO_RDS_H
#define CHECKED_IO_RDS_H

#include <stddef.h>
#include <stdint.h>

/* The largest message, and the largest region, of RDS */
#define MAX_BLOCK (1 << 20)

_Noreturn void rds_serve(const char *address, const char *path);
int rds_open(const char *address, const char *server);
void rds_write(int socket, const void *block, size_t size, uint64_t offset);
void rds_read(int socket, void *block, size_t size, uint64_t offset);

#endif
