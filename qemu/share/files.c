/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Open files and folders, and their contents. */

#include "qemu/osdep.h"
#include <dirent.h>
#include "block/aio-wait.h"
#include "block/thread-pool.h"
#include "qemu/iov.h"
#include "share.h"

/* O_APPEND is left to each write, as a mapping's writes must not have it. */
int share_open_flags(uint32_t guest_flags)
{
    return (guest_flags & (O_ACCMODE | O_TRUNC | O_SYNC)) | O_CLOEXEC;
}

/*
 * Reads and writes go past the guest's page cache. Before Linux 6.6 such a
 * file cannot be mapped, so there only those that cannot be read do.
 */
int share_reply_opened(ShareRequest *request, int fd, uint32_t guest_flags)
{
    bool direct = request->folder->maps_direct_files ||
                  (guest_flags & O_ACCMODE) == O_WRONLY;
    struct fuse_open_out out = {
        .fh = fd,
        .open_flags = direct ? FOPEN_DIRECT_IO : 0,
    };

    if (fd < 0) {
        return -errno;
    }
    g_hash_table_add(request->folder->files, GINT_TO_POINTER(fd));
    return share_reply(request, &out, sizeof(out));
}

/* Returns -1, to which the host says EBADF, unless the guest has it open. */
int share_fd(ShareRequest *request, uint64_t handle)
{
    return g_hash_table_contains(request->folder->files,
                                 GSIZE_TO_POINTER(handle)) ? handle : -1;
}

int share_open(ShareRequest *request, ShareNode *node)
{
    const struct fuse_open_in *in = request->in;

    /* The guest has devices and pipes of its own. */
    if (node->type != S_IFREG) {
        return -ENXIO;
    }
    return share_reply_opened(request,
                              open(node->path, share_open_flags(in->flags)),
                              in->flags);
}

int share_opendir(ShareRequest *request, ShareNode *node)
{
    return share_reply_opened(request,
                              open(node->path, O_DIRECTORY | O_CLOEXEC), 0);
}

int share_release(ShareRequest *request, ShareNode *node)
{
    const struct fuse_release_in *in = request->in;
    int fd = share_fd(request, in->fh);

    share_unlock_file(node, fd);
    g_hash_table_remove(request->folder->files, GINT_TO_POINTER(fd));
    return share_result(close(fd));
}

static gboolean close_file(gpointer fd, gpointer value, gpointer data)
{
    close(GPOINTER_TO_INT(fd));
    return true;
}

void share_close_all(SharedFolder *folder)
{
    AIO_WAIT_WHILE(NULL, folder->syncing);
    g_hash_table_foreach_remove(folder->files, close_file, NULL);
}

/* Point part at size bytes of whole, and return how many vectors that takes. */
static unsigned slice(struct iovec *part, const struct iovec *whole,
                      unsigned count, size_t skip, size_t size)
{
    return iov_size(whole, count) <= skip ? 0 :
        iov_copy(part, count, whole, count, skip, size);
}

int share_read(ShareRequest *request, ShareNode *node)
{
    const struct fuse_read_in *in = request->in;
    VirtQueueElement *element = &request->element;
    g_autofree struct iovec *data = g_new(struct iovec, element->in_num);
    unsigned count = slice(data, element->in_sg, element->in_num,
                           sizeof(struct fuse_out_header), in->size);
    ssize_t size = RETRY_ON_EINTR(preadv(share_fd(request, in->fh), data, count,
                                         in->offset));

    request->out_size = MAX(size, 0);
    return share_result(size);
}

int share_write(ShareRequest *request, ShareNode *node)
{
    const struct fuse_write_in *in = request->in;
    VirtQueueElement *element = &request->element;
    g_autofree struct iovec *data = g_new(struct iovec, element->out_num);
    unsigned count = slice(data, element->out_sg, element->out_num,
                           sizeof(request->header) + sizeof(*in), in->size);
    bool append = in->flags & O_APPEND && !(in->write_flags & FUSE_WRITE_CACHE);
    ssize_t size = RETRY_ON_EINTR(pwritev2(share_fd(request, in->fh), data,
                                           count, in->offset,
                                           append ? RWF_APPEND : 0));
    struct fuse_write_out out = { .size = size };

    return share_result(size) ?: share_reply(request, &out, sizeof(out));
}

int share_readdir(ShareRequest *request, ShareNode *node)
{
    const struct fuse_read_in *in = request->in;
    int fd = share_fd(request, in->fh);
    struct dirent64 entries[16], *entry;
    ssize_t size;

    if (lseek(fd, in->offset, SEEK_SET) < 0) {
        return -errno;
    }
    size = getdents64(fd, entries, sizeof(entries));
    for (ssize_t at = 0; at < size; at += entry->d_reclen) {
        g_autofree struct fuse_dirent *out = NULL;
        size_t length;

        entry = (void *)entries + at;
        length = strlen(entry->d_name);
        out = g_malloc0(FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + length));
        out->ino = share_inode_number(request->folder, node->device,
                                      entry->d_ino);
        out->off = entry->d_off;
        out->type = entry->d_type;
        out->namelen = length;
        memcpy(out->name, entry->d_name, length);
        if (share_reply(request, out, FUSE_DIRENT_SIZE(out))) {
            break;
        }
    }
    return share_result(size);
}

static int sync_file(void *opaque)
{
    const struct fuse_fsync_in *in = ((ShareRequest *)opaque)->in;

    return share_result(in->fsync_flags & FUSE_FSYNC_FDATASYNC ?
                        fdatasync(in->fh) : fsync(in->fh));
}

static void synced(void *opaque, int result)
{
    ShareRequest *request = opaque;

    request->folder->syncing--;
    share_finish(request, result);
}

/* This can take seconds, during which the guest and its card must run. */
int share_fsync(ShareRequest *request, ShareNode *node)
{
    const struct fuse_fsync_in *in = request->in;

    if (share_fd(request, in->fh) < 0) {
        return -EBADF;
    }
    request->folder->syncing++;
    thread_pool_submit_aio(sync_file, request, synced, request);
    return SHARE_LATER;
}

int share_fallocate(ShareRequest *request, ShareNode *node)
{
    const struct fuse_fallocate_in *in = request->in;

    return share_result(fallocate(share_fd(request, in->fh), in->mode,
                                  in->offset, in->length));
}
