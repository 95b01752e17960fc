/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding, making and removing names. Each is one step from a folder that is
 * held open, and no link is followed, so the guest stays inside the export.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "share.h"

/* This leads to the file itself, even if that is a link or has no name. */
static char *path_of(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

static guint hash_inode(gconstpointer key)
{
    return ((const ShareNode *)key)->inode;
}

static gboolean same_inode(gconstpointer first, gconstpointer second)
{
    const ShareNode *a = first, *b = second;

    return a->inode == b->inode && a->device == b->device;
}

static void free_node(gpointer data)
{
    ShareNode *node = data;

    share_unlock_node(node);
    close(node->fd);
    g_free(node->path);
    g_free(node);
}

/* Takes over fd, which is an O_PATH descriptor of the file that st is of. */
static ShareNode *hold_node(SharedFolder *folder, int fd, const struct stat *st)
{
    ShareNode key = { .device = st->st_dev, .inode = st->st_ino };
    ShareNode *node = g_hash_table_lookup(folder->nodes_by_inode, &key);

    if (node) {
        close(fd);
    } else {
        node = g_memdup2(&key, sizeof(key));
        node->id = ++folder->last_id;
        node->type = st->st_mode & S_IFMT;
        node->fd = fd;
        node->path = path_of(fd);
        g_hash_table_add(folder->nodes_by_inode, node);
        g_hash_table_insert(folder->nodes_by_id, &node->id, node);
    }
    node->lookups++;
    return node;
}

bool share_open_root(SharedFolder *folder, Error **errp)
{
    int fd = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st)) {
        error_setg_file_open(errp, errno, folder->path);
        return false;
    }
    folder->nodes_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    folder->nodes_by_inode = g_hash_table_new_full(hash_inode, same_inode,
                                                   free_node, NULL);
    folder->devices = g_array_new(false, false, sizeof(dev_t));
    g_array_append_val(folder->devices, st.st_dev);
    folder->last_id = FUSE_ROOT_ID - 1;
    folder->root = hold_node(folder, fd, &st);
    return true;
}

static void forget(SharedFolder *folder, ShareNode *node, uint64_t lookups)
{
    node->lookups -= MIN(lookups, node->lookups);
    if (!node->lookups && node != folder->root) {
        g_hash_table_remove(folder->nodes_by_id, &node->id);
        g_hash_table_remove(folder->nodes_by_inode, node);
    }
}

int share_forget(ShareRequest *request, ShareNode *node)
{
    const struct fuse_forget_in *in = request->in;

    forget(request->folder, node, in->nlookup);
    return 0;
}

void share_forget_all(SharedFolder *folder)
{
    g_autoptr(GList) nodes = g_hash_table_get_values(folder->nodes_by_id);

    for (GList *each = nodes; each; each = each->next) {
        forget(folder, each->data, UINT64_MAX);
    }
}

/* Anything but one step down becomes "", which the host does not find. */
static const char *checked(const char *name)
{
    return strchr(name, '/') || !strcmp(name, "..") ? "" : name;
}

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

/* Takes over fd. The entry is valid for no time, so the guest asks again. */
static int reply_entry(ShareRequest *request, int fd)
{
    struct fuse_entry_out out = { };
    struct stat st;

    if (fd < 0) {
        return -errno;
    }
    if (fstat(fd, &st)) {
        int error = errno;

        close(fd);
        return -error;
    }
    out.nodeid = hold_node(request->folder, fd, &st)->id;
    out.attr = share_attributes(request->folder, &st);
    return share_reply(request, &out, sizeof(out));
}

static int find(ShareNode *parent, const char *name)
{
    return openat(parent->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int share_lookup(ShareRequest *request, ShareNode *parent)
{
    return reply_entry(request, find(parent, checked(request->in)));
}

/*
 * Give a new file to its maker, and undo QEMU's umask, as far as the host lets
 * us. What the guest's root makes belongs to the user who runs QEMU.
 */
static int adopt(ShareRequest *request, int fd, mode_t mode)
{
    g_autofree char *path = path_of(fd);
    struct stat st;

    if (fd < 0 || fstat(fd, &st)) {
        return fd;
    }
    if (mode & ~st.st_mode & ACCESSPERMS) {
        chmod(path, (st.st_mode | mode) & ALLPERMS);
    }
    if (request->header.uid) {
        int refused G_GNUC_UNUSED = share_chown(request->folder, path,
                                                request->header.uid,
                                                request->header.gid);
    }
    return fd;
}

static int reply_made(ShareRequest *request, ShareNode *parent,
                      const char *name, mode_t mode)
{
    return reply_entry(request, adopt(request, find(parent, name), mode));
}

/* Open a file that another node has made since the guest looked for it. */
static int open_made(ShareNode *parent, const char *name, int flags)
{
    int found = find(parent, name), fd = -1;
    g_autofree char *path = path_of(found);
    struct stat st;

    if (found >= 0) {
        /* This has the guest look again, and follow a link. */
        errno = ESTALE;
        if (!fstat(found, &st) && S_ISREG(st.st_mode)) {
            fd = open(path, flags);
        }
        close(found);
    }
    return fd;
}

int share_create(ShareRequest *request, ShareNode *parent)
{
    const struct fuse_create_in *in = request->in;
    const char *name = checked((const char *)(in + 1));
    int flags = share_open_flags(in->flags), fd, result;
    g_autofree char *path = NULL;

    do {
        fd = adopt(request, openat(parent->fd, name, flags | O_CREAT | O_EXCL,
                                   in->mode & ALLPERMS), in->mode);
        if (fd >= 0 || errno != EEXIST || in->flags & O_EXCL) {
            break;
        }
        fd = open_made(parent, name, flags);
    } while (fd < 0 && errno == ENOENT);
    if (fd < 0) {
        return -errno;
    }
    path = path_of(fd);
    result = reply_entry(request, open(path, O_PATH | O_CLOEXEC));
    if (result) {
        close(fd);
        return result;
    }
    return share_reply_opened(request, fd, in->flags);
}

int share_mknod(ShareRequest *request, ShareNode *parent)
{
    const struct fuse_mknod_in *in = request->in;
    const char *name = checked((const char *)(in + 1));

    if (S_ISCHR(in->mode) || S_ISBLK(in->mode)) {
        return -EPERM;
    }
    return share_result(mknodat(parent->fd, name, in->mode, 0)) ?:
        reply_made(request, parent, name, in->mode);
}

int share_mkdir(ShareRequest *request, ShareNode *parent)
{
    const struct fuse_mkdir_in *in = request->in;
    const char *name = checked((const char *)(in + 1));

    return share_result(mkdirat(parent->fd, name, in->mode)) ?:
        reply_made(request, parent, name, in->mode);
}

int share_symlink(ShareRequest *request, ShareNode *parent)
{
    const char *name = checked(request->in);

    return share_result(symlinkat(after(request->in), parent->fd, name)) ?:
        reply_made(request, parent, name, 0);
}

int share_link(ShareRequest *request, ShareNode *parent)
{
    const struct fuse_link_in *in = request->in;
    const char *name = checked((const char *)(in + 1));
    ShareNode *old = g_hash_table_lookup(request->folder->nodes_by_id,
                                         &in->oldnodeid);

    if (!old) {
        return -ESTALE;
    }
    return share_result(linkat(AT_FDCWD, old->path, parent->fd, name,
                               AT_SYMLINK_FOLLOW)) ?:
        reply_entry(request, fcntl(old->fd, F_DUPFD_CLOEXEC, 0));
}

int share_readlink(ShareRequest *request, ShareNode *node)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(node->fd, "", target, sizeof(target));

    return share_result(size) ?: share_reply(request, target, size);
}

int share_unlink(ShareRequest *request, ShareNode *parent)
{
    int flags = request->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;

    return share_result(unlinkat(parent->fd, checked(request->in), flags));
}

int share_rename(ShareRequest *request, ShareNode *parent)
{
    bool has_flags = request->header.opcode == FUSE_RENAME2;
    const struct fuse_rename2_in *in = request->in;
    const char *name = request->in +
        (has_flags ? sizeof(*in) : sizeof(struct fuse_rename_in));
    ShareNode *to = g_hash_table_lookup(request->folder->nodes_by_id,
                                        &in->newdir);

    if (!to) {
        return -ESTALE;
    }
    return share_result(renameat2(parent->fd, checked(name), to->fd,
                                  checked(after(name)),
                                  has_flags ? in->flags : 0));
}
