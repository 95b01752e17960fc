/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mounting and unmounting, and who handles each request. */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "share.h"

#define GUEST_PAGE (4 * KiB)
#define MOST_PAGES 256

void share_end_session(SharedFolder *folder)
{
    share_end_waits(folder);
    share_close_all(folder);
    share_forget_all(folder);
    folder->mounted = false;
}

static int init(ShareRequest *request, ShareNode *node)
{
    const uint64_t wanted = FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS |
        FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_MAX_PAGES |
        FUSE_AUTO_INVAL_DATA | FUSE_PARALLEL_DIROPS | FUSE_INIT_EXT |
        FUSE_DIRECT_IO_ALLOW_MMAP;
    const struct fuse_init_in *in = request->in;
    uint64_t flags = wanted & (in->flags | (uint64_t)in->flags2 << 32);
    struct fuse_init_out out = {
        .major = FUSE_KERNEL_VERSION,
        .minor = MIN(in->minor, FUSE_KERNEL_MINOR_VERSION),
        .flags = flags,
        .flags2 = flags >> 32,
        .max_readahead = in->max_readahead,
        .max_write = MOST_PAGES * GUEST_PAGE,
        .max_pages = MOST_PAGES,
        .time_gran = 1,
    };

    share_end_session(request->folder);
    request->folder->mounted = true;
    request->folder->maps_direct_files = flags & FUSE_DIRECT_IO_ALLOW_MMAP;
    return share_reply(request, &out, sizeof(out));
}

static int destroy(ShareRequest *request, ShareNode *node)
{
    share_end_session(request->folder);
    return 0;
}

static ShareHandler *const handlers[] = {
    [FUSE_INIT] = init,
    [FUSE_DESTROY] = destroy,

    [FUSE_LOOKUP] = share_lookup,
    [FUSE_FORGET] = share_forget,
    [FUSE_CREATE] = share_create,
    [FUSE_MKNOD] = share_mknod,
    [FUSE_MKDIR] = share_mkdir,
    [FUSE_SYMLINK] = share_symlink,
    [FUSE_LINK] = share_link,
    [FUSE_READLINK] = share_readlink,
    [FUSE_UNLINK] = share_unlink,
    [FUSE_RMDIR] = share_unlink,
    [FUSE_RENAME] = share_rename,
    [FUSE_RENAME2] = share_rename,

    [FUSE_GETATTR] = share_getattr,
    [FUSE_SETATTR] = share_setattr,
    [FUSE_STATFS] = share_statfs,
    [FUSE_GETXATTR] = share_getxattr,
    [FUSE_LISTXATTR] = share_listxattr,
    [FUSE_SETXATTR] = share_setxattr,
    [FUSE_REMOVEXATTR] = share_removexattr,

    [FUSE_OPEN] = share_open,
    [FUSE_OPENDIR] = share_opendir,
    [FUSE_RELEASE] = share_release,
    [FUSE_RELEASEDIR] = share_release,
    [FUSE_READ] = share_read,
    [FUSE_WRITE] = share_write,
    [FUSE_READDIR] = share_readdir,
    [FUSE_FSYNC] = share_fsync,
    [FUSE_FSYNCDIR] = share_fsync,
    [FUSE_FALLOCATE] = share_fallocate,

    [FUSE_GETLK] = share_getlk,
    [FUSE_SETLK] = share_setlk,
    [FUSE_SETLKW] = share_setlkw,
    [FUSE_FLUSH] = share_flush,
    [FUSE_IOCTL] = share_ioctl,
};

int share_handle(ShareRequest *request)
{
    uint32_t opcode = request->header.opcode;
    uint64_t id = request->header.nodeid ?: FUSE_ROOT_ID;
    ShareNode *node = g_hash_table_lookup(request->folder->nodes_by_id, &id);

    /* The guest does without the others, and does not ask again. */
    if (opcode >= ARRAY_SIZE(handlers) || !handlers[opcode]) {
        return -ENOSYS;
    }
    return node ? handlers[opcode](request, node) : -ESTALE;
}
