/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: frames over stream netdevs' sockets, without ever waiting for one
 */

#include "qemu/osdep.h"
#include <err.h>
#include <sys/epoll.h>
#include "fabric.h"
#include "packet/urgency.h"

/* Each frame follows its length. Ethernet's can be the longest */
#define PREFIX_SIZE 4
#define LONGEST_FRAME (68 * KiB)

/* A larger buffer is given back once it is empty */
#define KEPT_OUTPUT (1 * MiB)
#define EVENTS_AT_ONCE 64

struct Channel {
    int socket;                 /* -1 while nobody is at the other end */
    ChannelReceiver *receive;
    void (*drained)(void *opaque);
    void *opaque;
    GString *partial;           /* the start of the next frame to come */
    GString *output;
    size_t sent;
    bool full;                  /* the socket has refused some of the output */
};

static int poller;
/* The channels with output that their sockets have yet to be offered */
static GPtrArray *unflushed;

static void watch(int operation, int socket, uint32_t events, Channel *c)
{
    struct epoll_event event = { .events = events, .data.ptr = c };

    if (epoll_ctl(poller, operation, socket, &event)) {
        err(EXIT_FAILURE, "cannot watch a socket");
    }
}

static void empty_output(Channel *c)
{
    if (c->output->allocated_len > KEPT_OUTPUT) {
        g_string_free(c->output, true);
        c->output = g_string_new(NULL);
    }
    g_string_truncate(c->output, 0);
    c->sent = 0;
}

static void flush(Channel *c)
{
    bool was_full = c->full;
    ssize_t size;

    if (!channel_backlog(c)) {
        return;
    }
    size = send(c->socket, c->output->str + c->sent, channel_backlog(c),
                MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) {
        c->sent += size;
    } else if (errno != EAGAIN) {
        c->sent = c->output->len;
    }
    c->full = channel_backlog(c);
    if (c->full != was_full) {
        watch(EPOLL_CTL_MOD, c->socket, EPOLLIN | (c->full ? EPOLLOUT : 0), c);
    }
    if (!c->full) {
        empty_output(c);
        if (c->drained) {
            c->drained(c->opaque);
        }
    } else if (c->sent >= c->output->len / 2) {
        /* Moving the rest only now and then keeps the cost linear */
        g_string_erase(c->output, 0, c->sent);
        c->sent = 0;
    }
}

/* It is called each time that the socket has taken the whole backlog */
void channel_when_drained(Channel *c, void (*drained)(void *opaque))
{
    c->drained = drained;
}

size_t channel_backlog(const Channel *c)
{
    return c->output->len - c->sent;
}

bool channel_send(Channel *c, const uint8_t *frame, size_t size,
                  size_t max_backlog)
{
    char prefix[PREFIX_SIZE];

    if (c->socket < 0 || channel_backlog(c) + size > max_backlog) {
        return false;
    }
    if (!c->output->len) {
        g_ptr_array_add(unflushed, c);
    }
    stl_be_p(prefix, size);
    g_string_append_len(c->output, prefix, sizeof(prefix));
    g_string_append_len(c->output, (const char *)frame, size);
    return true;
}

/* False if the stream makes no sense, and so has no next frame to find */
static bool deliver_frames(Channel *c, const uint8_t *input, size_t left)
{
    while (left >= PREFIX_SIZE) {
        uint32_t size = ldl_be_p(input);

        if (size > LONGEST_FRAME) {
            return false;
        }
        if (left - PREFIX_SIZE < size) {
            break;
        }
        c->receive(c->opaque, input + PREFIX_SIZE, size);
        input += PREFIX_SIZE + size;
        left -= PREFIX_SIZE + size;
    }
    g_string_truncate(c->partial, 0);
    g_string_append_len(c->partial, (const char *)input, left);
    return true;
}

/* What was on its way, in either direction, is lost */
static void hang_up(Channel *c)
{
    watch(EPOLL_CTL_DEL, c->socket, 0, c);
    close(c->socket);
    c->socket = -1;
    c->full = false;
    empty_output(c);
    g_string_truncate(c->partial, 0);
    c->receive(c->opaque, NULL, 0);
}

static void read_frames(Channel *c)
{
    static uint8_t input[2 * LONGEST_FRAME];
    size_t kept = c->partial->len;
    ssize_t size = read(c->socket, input + kept, sizeof(input) - kept);

    memcpy(input, c->partial->str, kept);
    if (size <= 0 || !deliver_frames(c, input, kept + size)) {
        /* Output that the socket has room for is still delivered */
        flush(c);
        hang_up(c);
    }
}

Channel *channel_new(ChannelReceiver *receive, void *opaque)
{
    Channel *c = g_new0(Channel, 1);

    c->socket = -1;
    c->receive = receive;
    c->opaque = opaque;
    c->partial = g_string_new(NULL);
    c->output = g_string_new(NULL);
    return c;
}

/* Whoever was at the other end before has gone, noticed or not */
void channel_connect(Channel *c, int socket)
{
    if (c->socket >= 0) {
        hang_up(c);
    }
    c->socket = socket;
    watch(EPOLL_CTL_ADD, socket, EPOLLIN, c);
}

void channels_init(int requests)
{
    ih_ask_for_short_turns();
    unflushed = g_ptr_array_new();
    poller = epoll_create1(0);
    watch(EPOLL_CTL_ADD, requests, EPOLLIN, NULL);
}

/* Send, wait, and receive. Returns whether a request can be read */
bool channels_serve(int timeout_ms)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    bool request = false;
    int count;

    /* A channel that drains may add others to the list */
    for (unsigned i = 0; i < unflushed->len; i++) {
        flush(unflushed->pdata[i]);
    }
    g_ptr_array_set_size(unflushed, 0);

    count = epoll_wait(poller, events, ARRAY_SIZE(events), timeout_ms);
    for (int i = 0; i < count; i++) {
        Channel *c = events[i].data.ptr;

        if (!c) {
            request = true;
            continue;
        }
        if (events[i].events & EPOLLOUT) {
            flush(c);
        }
        if (events[i].events & ~EPOLLOUT) {
            read_frames(c);
        }
    }
    return request;
}
