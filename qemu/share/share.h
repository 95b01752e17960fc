/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shared folder: a virtio-fs device that QEMU serves itself.
 *
 * Each guest has a QEMU of its own, and they meet only in the host's kernel.
 * So guests may cache nothing, and each append and lock is one on the host.
 *
 * QEMU's own devices will not do. virtiofsd needs the guest's memory to be
 * shared with it. Linux's 9p client drops O_APPEND if files can be mapped, and
 * sends the same for a close() that must keep a flock() as for an unlock.
 */
#ifndef SHARE_H
#define SHARE_H

#include "hw/virtio/virtio.h"
#include "standard-headers/linux/fuse.h"

#define TYPE_SHARED_FOLDER "shared-folder-device"
OBJECT_DECLARE_SIMPLE_TYPE(SharedFolder, SHARED_FOLDER)

/* A file that the guest has looked up, whether or not it still has a name */
typedef struct ShareNode {
    uint64_t id;
    uint64_t lookups;
    dev_t device;
    ino_t inode;
    mode_t type;
    int fd;                     /* O_PATH */
    char *path;                 /* of fd, for calls that need one */
    GSList *lock_owners;
} ShareNode;

typedef struct ShareRequest {
    VirtQueueElement element;
    SharedFolder *folder;
    VirtQueue *queue;
    struct fuse_in_header header;
    void *in;                   /* the arguments, with zeros after them */
    size_t in_size;
    size_t out_size;            /* of the reply so far, without its header */
} ShareRequest;

struct SharedFolder {
    VirtIODevice parent_obj;

    char *path;
    char *tag;
    uint32_t owner;             /* the guest's ID for QEMU's user and group */

    ShareNode *root;
    GHashTable *nodes_by_id;
    GHashTable *nodes_by_inode;
    uint64_t last_id;
    GArray *devices;            /* the host's that were met, the root's first */
    GHashTable *files;          /* descriptors, which are the guest's handles */
    bool mounted;
    bool maps_direct_files;
    uint32_t stale_count;
    unsigned syncing;

    GQueue waiters;             /* requests for locks that others hold */
    QEMUTimer *retry_timer;
    ShareRequest *watcher;      /* the agent's request for the waiters */
    QEMUTimer *watcher_timer;
};

/*
 * A handler returns 0 or a negative errno. Or it returns SHARE_LATER, and sees
 * to share_finish() itself.
 */
#define SHARE_LATER 1
typedef int ShareHandler(ShareRequest *request, ShareNode *node);

static inline int share_result(long returned)
{
    return returned < 0 ? -errno : 0;
}

/* device.c */
int share_reply(ShareRequest *request, const void *data, size_t size);
void share_finish(ShareRequest *request, int result);

/* session.c */
int share_handle(ShareRequest *request);
void share_end_session(SharedFolder *folder);

/* names.c */
bool share_open_root(SharedFolder *folder, Error **errp);
void share_forget_all(SharedFolder *folder);
ShareHandler share_lookup, share_forget, share_create, share_mknod, share_mkdir,
    share_symlink, share_link, share_readlink, share_unlink, share_rename;

/* attributes.c */
uint64_t share_inode_number(SharedFolder *folder, dev_t device, ino_t inode);
struct fuse_attr share_attributes(SharedFolder *folder, const struct stat *st);
int share_chown(SharedFolder *folder, const char *path, uid_t user,
                gid_t group);
ShareHandler share_getattr, share_setattr, share_statfs, share_getxattr,
    share_listxattr, share_setxattr, share_removexattr;

/* files.c */
int share_open_flags(uint32_t guest_flags);
int share_reply_opened(ShareRequest *request, int fd, uint32_t guest_flags);
int share_fd(ShareRequest *request, uint64_t handle);
void share_close_all(SharedFolder *folder);
ShareHandler share_open, share_opendir, share_release, share_read, share_write,
    share_readdir, share_fsync, share_fallocate;

/* locks.c */
void share_init_locks(SharedFolder *folder);
void share_end_waits(SharedFolder *folder);
void share_unlock_file(ShareNode *node, int file);
void share_unlock_node(ShareNode *node);
ShareHandler share_getlk, share_setlk, share_setlkw, share_flush, share_ioctl;

#endif
