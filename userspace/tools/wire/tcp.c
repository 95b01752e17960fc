// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The side channel: addresses and barriers, never the data under test. */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

#define RETRY_US 200000

static const int on = 1;

static int accept_client(const struct addrinfo *address)
{
	int listener = socket(address->ai_family, SOCK_STREAM, 0);
	int connection;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, 1))
		fail("cannot listen: %m");
	connection = accept(listener, NULL, NULL);
	if (connection < 0)
		fail("cannot accept: %m");
	close(listener);
	return connection;
}

static int reach_server(const struct addrinfo *address)
{
	time_t deadline = time(NULL) + options.patience;

	for (;;) {
		int connection = socket(address->ai_family, SOCK_STREAM, 0);

		if (connection < 0)
			fail("cannot make a socket: %m");
		if (!connect(connection, address->ai_addr, address->ai_addrlen))
			return connection;
		if (time(NULL) > deadline)
			fail("cannot reach the server: %m");
		close(connection);
		usleep(RETRY_US);
	}
}

int tcp_join(const char *server, const char *service)
{
	const struct addrinfo hints = {
		.ai_flags = AI_PASSIVE,
		.ai_family = AF_INET,
		.ai_socktype = SOCK_STREAM,
	};
	struct addrinfo *address;
	int error = getaddrinfo(server, service, &hints, &address);
	int connection;

	if (error)
		fail("%s port %s: %s", server ?: "TCP", service, gai_strerror(error));
	connection = server ? reach_server(address) : accept_client(address);
	freeaddrinfo(address);
	check_ok(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	return connection;
}

void tcp_swap(int socket, const void *ours, void *theirs, size_t length)
{
	if (send(socket, ours, length, MSG_NOSIGNAL) != (ssize_t)length ||
	    recv(socket, theirs, length, MSG_WAITALL) != (ssize_t)length)
		fail("the peer has gone");
}

/* A barrier that also tells whether both sides passed true. */
bool tcp_both(int socket, bool ours)
{
	uint8_t sent = ours, received;

	tcp_swap(socket, &sent, &received, sizeof(sent));
	return sent && received;
}
