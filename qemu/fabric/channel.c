/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: frames over a stream netdev's socket, without ever waiting
 */

#include "qemu/osdep.h"
#include <glib-unix.h>
#include "fabric.h"

/* Each frame follows its length. Ethernet's can be the longest */
#define PREFIX_SIZE 4
#define LONGEST_FRAME (68 * KiB)

struct Channel {
    int socket;
    ChannelReceiver *receive;
    void (*drained)(void *opaque);
    void *opaque;
    uint8_t input[2 * LONGEST_FRAME];
    size_t received;
    GByteArray *output;
    size_t sent;
};

static gboolean write_frames(int socket, GIOCondition ready, gpointer opaque)
{
    Channel *c = opaque;
    ssize_t size = send(socket, c->output->data + c->sent,
                        c->output->len - c->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (size >= 0) {
        c->sent += size;
    } else if (errno != EAGAIN) {
        c->sent = c->output->len;
    }
    /* Moving the rest only now and then keeps the cost linear */
    if (c->sent >= c->output->len / 2) {
        g_byte_array_remove_range(c->output, 0, c->sent);
        c->sent = 0;
    }
    if (c->output->len) {
        return G_SOURCE_CONTINUE;
    }
    if (c->drained) {
        c->drained(c->opaque);
    }
    return G_SOURCE_REMOVE;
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
    uint8_t prefix[PREFIX_SIZE];

    if (channel_backlog(c) + size > max_backlog) {
        return false;
    }
    if (!c->output->len) {
        g_unix_fd_add(c->socket, G_IO_OUT, write_frames, c);
    }
    stl_be_p(prefix, size);
    g_byte_array_append(c->output, prefix, sizeof(prefix));
    g_byte_array_append(c->output, frame, size);
    return true;
}

/* False if the stream makes no sense, and so has no next frame to find */
static bool deliver_frames(Channel *c)
{
    size_t done = 0;

    while (c->received - done >= PREFIX_SIZE) {
        uint32_t size = ldl_be_p(c->input + done);

        if (size > LONGEST_FRAME) {
            return false;
        }
        if (c->received - done - PREFIX_SIZE < size) {
            break;
        }
        c->receive(c->opaque, c->input + done + PREFIX_SIZE, size);
        done += PREFIX_SIZE + size;
    }
    c->received -= done;
    memmove(c->input, c->input + done, c->received);
    return true;
}

static gboolean read_frames(int socket, GIOCondition ready, gpointer opaque)
{
    Channel *c = opaque;
    ssize_t size = read(socket, c->input + c->received,
                        sizeof(c->input) - c->received);

    if (size > 0) {
        c->received += size;
        if (deliver_frames(c)) {
            return G_SOURCE_CONTINUE;
        }
    }
    shutdown(socket, SHUT_RDWR);
    c->receive(c->opaque, NULL, 0);
    return G_SOURCE_REMOVE;
}

Channel *channel_new(int socket, ChannelReceiver *receive, void *opaque)
{
    Channel *c = g_new0(Channel, 1);

    c->socket = socket;
    c->receive = receive;
    c->opaque = opaque;
    c->output = g_byte_array_new();
    g_unix_fd_add(socket, G_IO_IN, read_frames, c);
    return c;
}
