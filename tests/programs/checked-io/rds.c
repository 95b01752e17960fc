// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A file served over RDS. Writes travel as messages. Reads come back by RDMA, for which
 * the client's kernel registers the buffer and then invalidates it.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/rds.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/check.h"
#include "rds.h"

#define SERVER_PORT 18602

/* A reply repeats it. */
struct request {
	uint64_t offset;
	uint64_t size;
	rds_rdma_cookie_t buffer;	/* 0 for a write, whose data is the next message */
};

static struct sockaddr_in parse_address(const char *address, int port)
{
	struct sockaddr_in parsed = { .sin_family = AF_INET, .sin_port = htons(port) };

	check(inet_pton(AF_INET, address, &parsed.sin_addr) == 1);
	return parsed;
}

static int bound_socket(const char *address, int port)
{
	struct sockaddr_in own = parse_address(address, port);
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	int room = 4 * MAX_BLOCK, transport = RDS_TRANS_IB;

	check(fd >= 0);
	check(!setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)));
	check(!setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	check(!setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)));
	if (bind(fd, (struct sockaddr *)&own, sizeof(own)))
		fail("cannot bind to %s: %s", address, strerror(errno));
	return fd;
}

/* Sends a message together with one request for RDMA. */
static void send_with(int fd, const void *data, size_t size, int type, const void *args,
		      size_t args_size)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct rds_rdma_args))] = {};
	struct iovec payload = { (void *)data, size };
	struct msghdr message = {
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_SPACE(args_size),
	};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	header->cmsg_level = SOL_RDS;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(args_size);
	memcpy(CMSG_DATA(header), args, args_size);
	check_errno(sendmsg(fd, &message, 0) < 0 ? errno : 0, 0);
}

static void write_remotely(int fd, const struct request *request, const void *block)
{
	struct rds_iovec local = { .addr = (uintptr_t)block, .bytes = request->size };
	struct rds_rdma_args args = {
		.cookie = request->buffer,
		.remote_vec.bytes = request->size,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE,
	};

	send_with(fd, request, sizeof(*request), RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

void rds_serve(const char *address, const char *path)
{
	static _Alignas(4096) uint8_t block[MAX_BLOCK];
	int file = open(path, O_RDWR | O_CREAT, 0600);
	int fd = bound_socket(address, SERVER_PORT);

	check(file >= 0);
	check(!daemon(0, 0));
	for (;;) {
		struct sockaddr_in client;
		socklen_t length = sizeof(client);
		struct request request = {};

		if (!recvfrom(fd, &request, sizeof(request), 0, &client, &length))
			continue;
		check(request.size && request.size <= MAX_BLOCK);
		check(!connect(fd, &client, length));
		if (request.buffer) {
			check_eq(pread(file, block, request.size, (off_t)request.offset),
				 request.size);
			write_remotely(fd, &request, block);
		} else if (recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC) == (ssize_t)request.size) {
			/* Otherwise the writer was killed between its two messages. */
			check_eq(recv(fd, block, sizeof(block), 0), request.size);
			check_eq(pwrite(file, block, request.size, (off_t)request.offset),
				 request.size);
			check_eq(send(fd, &request, sizeof(request), 0), sizeof(request));
		}
	}
}

int rds_open(const char *address, const char *server)
{
	struct sockaddr_in peer = parse_address(server, SERVER_PORT);
	int fd = bound_socket(address, 0);

	check(!connect(fd, &peer, sizeof(peer)));
	return fd;
}

static void await_reply(int socket, const struct request *request)
{
	struct request reply;

	check_eq(recv(socket, &reply, sizeof(reply), 0), sizeof(reply));
	check_eq(reply.offset, request->offset);
}

void rds_write(int socket, const void *block, size_t size, uint64_t offset)
{
	struct request request = { offset, size };

	check_eq(send(socket, &request, sizeof(request), 0), sizeof(request));
	check_eq(send(socket, block, size, 0), size);
	await_reply(socket, &request);
}

void rds_read(int socket, void *block, size_t size, uint64_t offset)
{
	struct rds_free_mr_args done = { .flags = RDS_RDMA_INVALIDATE };
	struct request request = { offset, size };
	struct rds_get_mr_args map = {
		.vec = { .addr = (uintptr_t)block, .bytes = size },
		.cookie_addr = (uintptr_t)&request.buffer,
	};

	/* A registration must go with a message, but the cookie is known only afterwards. */
	send_with(socket, NULL, 0, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	check_eq(send(socket, &request, sizeof(request), 0), sizeof(request));
	await_reply(socket, &request);
	done.cookie = request.buffer;
	check(!setsockopt(socket, SOL_RDS, RDS_FREE_MR, &done, sizeof(done)));
}
