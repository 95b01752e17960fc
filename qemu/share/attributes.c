/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What stat() tells of a file, and its extended attributes. */

#include "qemu/osdep.h"
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include "qemu/timer.h"
#include "qemu/units.h"
#include "share.h"

#define DEVICE_SHIFT 56
/* The coarsest step in which a host's file system keeps time */
#define MTIME_STEP_SECONDS 2

/* The guest sees one device, though the folder may span several. */
uint64_t share_inode_number(SharedFolder *folder, dev_t device, ino_t inode)
{
    GArray *devices = folder->devices;
    uint64_t i = 0;

    while (i < devices->len && g_array_index(devices, dev_t, i) != device) {
        i++;
    }
    if (i == devices->len) {
        g_array_append_val(devices, device);
    }
    return inode ^ i << DEVICE_SHIFT;
}

struct fuse_attr share_attributes(SharedFolder *folder, const struct stat *st)
{
    return (struct fuse_attr) {
        .ino = share_inode_number(folder, st->st_dev, st->st_ino),
        .size = st->st_size,
        .blocks = st->st_blocks,
        .atime = st->st_atim.tv_sec,
        .mtime = st->st_mtim.tv_sec,
        .ctime = st->st_ctim.tv_sec,
        .atimensec = st->st_atim.tv_nsec,
        .mtimensec = st->st_mtim.tv_nsec,
        .ctimensec = st->st_ctim.tv_nsec,
        .mode = st->st_mode,
        .nlink = st->st_nlink,
        .uid = st->st_uid == geteuid() ? folder->owner : st->st_uid,
        .gid = st->st_gid == getegid() ? folder->owner : st->st_gid,
        .rdev = st->st_rdev,
        /* Programs size their buffers by this, and each request is costly. */
        .blksize = 128 * KiB,
    };
}

int share_chown(SharedFolder *folder, const char *path, uid_t user, gid_t group)
{
    return chown(path, user == folder->owner ? geteuid() : user,
                 group == folder->owner ? getegid() : group);
}

static int reply_attributes(ShareRequest *request, ShareNode *node,
                            bool before_cached_read)
{
    SharedFolder *folder = request->folder;
    struct fuse_attr_out out = { };
    struct stat st;

    if (fstat(node->fd, &st)) {
        return -errno;
    }
    out.attr = share_attributes(folder, &st);
    /*
     * The guest keeps its pages while the time stays the same, but so recent
     * a time may not change with the next write. stat() asks for itself, so
     * programs never see this one.
     */
    if (before_cached_read && time(NULL) - st.st_ctime <= MTIME_STEP_SECONDS) {
        out.attr.mtimensec = ++folder->stale_count % NANOSECONDS_PER_SECOND;
    }
    return share_reply(request, &out, sizeof(out));
}

int share_getattr(ShareRequest *request, ShareNode *node)
{
    const struct fuse_getattr_in *in = request->in;

    return reply_attributes(request, node, in->getattr_flags & FUSE_GETATTR_FH
                            && !request->folder->maps_direct_files);
}

static struct timespec new_time(bool given, bool now, uint64_t seconds,
                                uint32_t nanoseconds)
{
    return (struct timespec) {
        .tv_sec = seconds,
        .tv_nsec = now ? UTIME_NOW : given ? nanoseconds : UTIME_OMIT,
    };
}

int share_setattr(ShareRequest *request, ShareNode *node)
{
    const struct fuse_setattr_in *in = request->in;
    const struct timespec times[] = {
        new_time(in->valid & FATTR_ATIME, in->valid & FATTR_ATIME_NOW,
                 in->atime, in->atimensec),
        new_time(in->valid & FATTR_MTIME, in->valid & FATTR_MTIME_NOW,
                 in->mtime, in->mtimensec),
    };

    if (in->valid & (FATTR_UID | FATTR_GID) &&
        share_chown(request->folder, node->path,
                    in->valid & FATTR_UID ? in->uid : -1,
                    in->valid & FATTR_GID ? in->gid : -1)) {
        return -errno;
    }
    if (in->valid & FATTR_MODE && chmod(node->path, in->mode & ALLPERMS)) {
        return -errno;
    }
    if (in->valid & FATTR_SIZE &&
        (in->valid & FATTR_FH ? ftruncate(share_fd(request, in->fh), in->size)
                              : truncate(node->path, in->size))) {
        return -errno;
    }
    if (in->valid & (FATTR_ATIME | FATTR_MTIME) &&
        utimensat(AT_FDCWD, node->path, times, 0)) {
        return -errno;
    }
    return reply_attributes(request, node, false);
}

int share_statfs(ShareRequest *request, ShareNode *node)
{
    struct fuse_statfs_out out;
    struct statvfs st;

    if (fstatvfs(node->fd, &st)) {
        return -errno;
    }
    out.st = (struct fuse_kstatfs) {
        .blocks = st.f_blocks,
        .bfree = st.f_bfree,
        .bavail = st.f_bavail,
        .files = st.f_files,
        .ffree = st.f_ffree,
        .bsize = st.f_bsize,
        .frsize = st.f_frsize,
        .namelen = st.f_namemax,
    };
    return share_reply(request, &out, sizeof(out));
}

/* The other kinds grant rights on the host. */
static bool is_shared(const char *name)
{
    return g_str_has_prefix(name, "user.");
}

/* A request with no room asks how much is needed. */
static int reply_sized(ShareRequest *request, const void *data, size_t size)
{
    const struct fuse_getxattr_in *in = request->in;
    struct fuse_getxattr_out out = { .size = size };

    return in->size ? share_reply(request, data, size)
                    : share_reply(request, &out, sizeof(out));
}

int share_getxattr(ShareRequest *request, ShareNode *node)
{
    const char *name = request->in + sizeof(struct fuse_getxattr_in);
    g_autofree char *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t size;

    if (!is_shared(name)) {
        return -EOPNOTSUPP;
    }
    size = getxattr(node->path, name, value, XATTR_SIZE_MAX);
    return share_result(size) ?: reply_sized(request, value, size);
}

int share_listxattr(ShareRequest *request, ShareNode *node)
{
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autoptr(GString) shared = g_string_new("");
    ssize_t size = listxattr(node->path, names, XATTR_LIST_MAX);

    if (size < 0) {
        return -errno;
    }
    for (char *name = names; name < names + size; name += strlen(name) + 1) {
        if (is_shared(name)) {
            g_string_append_len(shared, name, strlen(name) + 1);
        }
    }
    return reply_sized(request, shared->str, shared->len);
}

int share_setxattr(ShareRequest *request, ShareNode *node)
{
    const struct fuse_setxattr_in *in = request->in;
    const char *name = request->in + FUSE_COMPAT_SETXATTR_IN_SIZE;
    size_t at = FUSE_COMPAT_SETXATTR_IN_SIZE + strlen(name) + 1;

    if (at + in->size > request->in_size) {
        return -EINVAL;
    }
    if (!is_shared(name)) {
        return -EOPNOTSUPP;
    }
    return share_result(setxattr(node->path, name, request->in + at, in->size,
                                 in->flags));
}

int share_removexattr(ShareRequest *request, ShareNode *node)
{
    if (!is_shared(request->in)) {
        return -EOPNOTSUPP;
    }
    return share_result(removexattr(node->path, request->in));
}
