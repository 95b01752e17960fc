/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Locks, each of which is one on the host. A flock() is taken on the open file.
 * For fcntl(), each owner in the guest has the file open once more, and holds
 * open file description locks on that. All end with QEMU at the latest.
 */

#include "qemu/osdep.h"
#include <sys/file.h>
#include "qemu/timer.h"
#include "share.h"
#include "waiters.h"

/* A wait on the host could not be cancelled, so waiters try again. */
#define RETRY_MS 4
/* The agent cannot be killed while it waits for its answer. */
#define WATCH_MS 10000

typedef struct LockOwner {
    uint64_t id;
    uint32_t pid;
    int fd;
    int file;                   /* through which it first locked */
} LockOwner;

static LockOwner *find_owner(ShareNode *node, uint64_t id)
{
    for (GSList *each = node->lock_owners; each; each = each->next) {
        LockOwner *owner = each->data;

        if (owner->id == id) {
            return owner;
        }
    }
    return NULL;
}

static LockOwner *add_owner(ShareNode *node, uint64_t id, int file)
{
    /* It may go on to lock through a file of another mode. */
    int fd = open(node->path, O_RDWR | O_CLOEXEC);
    LockOwner *owner;

    if (fd < 0) {
        fd = open(node->path, (fcntl(file, F_GETFL) & O_ACCMODE) | O_CLOEXEC);
    }
    /* A file may be open for more than its mode now allows. */
    if (fd < 0 && !node->lock_owners) {
        fd = fcntl(file, F_DUPFD_CLOEXEC, 0);
    }
    if (fd < 0) {
        return NULL;
    }
    owner = g_new(LockOwner, 1);
    *owner = (LockOwner) { .id = id, .fd = fd, .file = file };
    node->lock_owners = g_slist_prepend(node->lock_owners, owner);
    return owner;
}

static void remove_owner(ShareNode *node, LockOwner *owner)
{
    struct flock all = { .l_type = F_UNLCK };

    node->lock_owners = g_slist_remove(node->lock_owners, owner);
    fcntl(owner->fd, F_OFD_SETLK, &all);
    close(owner->fd);
    g_free(owner);
}

/* The guest sends this for each close(), which ends the caller's locks. */
int share_flush(ShareRequest *request, ShareNode *node)
{
    const struct fuse_flush_in *in = request->in;
    LockOwner *owner = find_owner(node, in->lock_owner);

    if (owner) {
        remove_owner(node, owner);
    }
    return 0;
}

/* The owners that are left by the last close() are those of F_OFD_SETLK. */
void share_unlock_file(ShareNode *node, int file)
{
    for (GSList *each = node->lock_owners; each;) {
        LockOwner *owner = each->data;

        each = each->next;
        if (owner->file == file) {
            remove_owner(node, owner);
        }
    }
}

void share_unlock_node(ShareNode *node)
{
    while (node->lock_owners) {
        remove_owner(node, node->lock_owners->data);
    }
}

static struct flock host_range(const struct fuse_file_lock *lock)
{
    return (struct flock) {
        .l_type = lock->type,
        .l_whence = SEEK_SET,
        .l_start = lock->start,
        .l_len = lock->end == INT64_MAX ? 0 : lock->end - lock->start + 1,
    };
}

/* The holder's pid, if it is of this guest: it alone meets no conflict. */
static uint32_t holder_of(ShareNode *node, const struct flock *held)
{
    for (GSList *each = node->lock_owners; each; each = each->next) {
        LockOwner *owner = each->data;
        struct flock range = *held;

        range.l_type = F_WRLCK;
        range.l_pid = 0;
        if (!fcntl(owner->fd, F_OFD_GETLK, &range) && range.l_type == F_UNLCK) {
            return owner->pid;
        }
    }
    return 0;
}

int share_getlk(ShareRequest *request, ShareNode *node)
{
    const struct fuse_lk_in *in = request->in;
    LockOwner *owner = find_owner(node, in->owner);
    struct flock range = host_range(&in->lk);
    struct fuse_lk_out out;

    if (fcntl(owner ? owner->fd : share_fd(request, in->fh), F_OFD_GETLK,
              &range)) {
        return -errno;
    }
    out.lk = (struct fuse_file_lock) {
        .type = range.l_type,
        .start = range.l_start,
        .end = range.l_len ? range.l_start + range.l_len - 1 : INT64_MAX,
        .pid = range.l_type == F_UNLCK ? 0 : holder_of(node, &range),
    };
    return share_reply(request, &out, sizeof(out));
}

int share_setlk(ShareRequest *request, ShareNode *node)
{
    const struct fuse_lk_in *in = request->in;
    struct flock range = host_range(&in->lk);
    int file = share_fd(request, in->fh);
    LockOwner *owner;

    if (file < 0 || node->type != S_IFREG) {
        return -EBADF;
    }
    if (in->lk_flags & FUSE_LK_FLOCK) {
        return share_result(flock(file, LOCK_NB |
                                  (range.l_type == F_WRLCK ? LOCK_EX :
                                   range.l_type == F_RDLCK ? LOCK_SH :
                                   LOCK_UN)));
    }
    owner = find_owner(node, in->owner);
    if (range.l_type != F_UNLCK) {
        owner = owner ?: add_owner(node, in->owner, file);
        if (!owner) {
            return -ENOLCK;
        }
        owner->pid = in->lk.pid;
    }
    return owner ? share_result(fcntl(owner->fd, F_OFD_SETLK, &range)) : 0;
}

static void arm(QEMUTimer *timer, int milliseconds)
{
    timer_mod_anticipate(timer,
                         qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL) + milliseconds);
}

int share_setlkw(ShareRequest *request, ShareNode *node)
{
    SharedFolder *folder = request->folder;
    int result = share_setlk(request, node);

    if (result != -EAGAIN) {
        return result;
    }
    if (folder->waiters.length == SHARE_MOST_WAITERS) {
        return -ENOLCK;
    }
    g_queue_push_tail(&folder->waiters, request);
    arm(folder->retry_timer, RETRY_MS);
    arm(folder->watcher_timer, 0);
    return SHARE_LATER;
}

static void retry(void *opaque)
{
    SharedFolder *folder = opaque;

    for (unsigned left = folder->waiters.length; left; left--) {
        ShareRequest *request = g_queue_pop_head(&folder->waiters);
        int result = share_handle(request);

        if (result != SHARE_LATER) {
            share_finish(request, result);
        }
    }
}

static void answer_watcher(void *opaque)
{
    SharedFolder *folder = opaque;
    ShareRequest *watcher = g_steal_pointer(&folder->watcher);
    struct fuse_ioctl_out out = { };
    struct ShareWaiters list = { };

    if (!watcher) {
        return;
    }
    for (GList *each = folder->waiters.head; each; each = each->next) {
        ShareRequest *request = each->data;

        list.each[list.count].request = request->header.unique;
        list.each[list.count++].thread = request->header.pid;
    }
    share_finish(watcher, share_reply(watcher, &out, sizeof(out)) ?:
                 share_reply(watcher, &list, sizeof(list)));
}

static void interrupt(SharedFolder *folder, uint64_t unique)
{
    for (GList *each = folder->waiters.head; each; each = each->next) {
        ShareRequest *request = each->data;

        if (request->header.unique == unique) {
            g_queue_delete_link(&folder->waiters, each);
            share_finish(request, -EINTR);
            return;
        }
    }
}

int share_ioctl(ShareRequest *request, ShareNode *node)
{
    const struct fuse_ioctl_in *in = request->in;
    const struct ShareWaiters *list = (const void *)(in + 1);
    SharedFolder *folder = request->folder;

    if (in->cmd != SHARE_EXCHANGE_WAITERS || request->header.uid) {
        return -ENOTTY;
    }
    if (request->in_size != sizeof(*in) + sizeof(*list) ||
        list->count > SHARE_MOST_WAITERS) {
        return -EINVAL;
    }
    for (uint64_t i = 0; i < list->count; i++) {
        interrupt(folder, list->each[i].request);
    }
    answer_watcher(folder);
    folder->watcher = request;
    arm(folder->watcher_timer, folder->waiters.length ? 0 : WATCH_MS);
    return SHARE_LATER;
}

void share_init_locks(SharedFolder *folder)
{
    folder->retry_timer = timer_new_ms(QEMU_CLOCK_VIRTUAL, retry, folder);
    folder->watcher_timer = timer_new_ms(QEMU_CLOCK_VIRTUAL, answer_watcher,
                                         folder);
}

void share_end_waits(SharedFolder *folder)
{
    while (folder->waiters.length) {
        share_finish(g_queue_pop_head(&folder->waiters), -ENOLCK);
    }
    answer_watcher(folder);
}
