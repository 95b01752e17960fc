/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The virtio device, and its queues of requests. */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "hw/virtio/virtio-pci.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/iov.h"
#include "qemu/units.h"
#include "standard-headers/linux/virtio_fs.h"
#include "share.h"

#define QUEUES 2                /* one for FUSE_FORGET, one for the rest */
#define MOST_ARGUMENTS (128 * KiB)
/* More than any request's fixed part, and the ends of two names */
#define PADDING 256

int share_reply(ShareRequest *request, const void *data, size_t size)
{
    VirtQueueElement *element = &request->element;
    size_t at = sizeof(struct fuse_out_header) + request->out_size;

    if (at + size > iov_size(element->in_sg, element->in_num)) {
        return -ERANGE;
    }
    iov_from_buf(element->in_sg, element->in_num, at, data, size);
    request->out_size += size;
    return 0;
}

void share_finish(ShareRequest *request, int result)
{
    VirtQueueElement *element = &request->element;
    struct fuse_out_header header = {
        .len = sizeof(header) + (result ? 0 : request->out_size),
        .error = result,
        .unique = request->header.unique,
    };
    bool wanted = iov_from_buf(element->in_sg, element->in_num, 0, &header,
                               sizeof(header)) == sizeof(header);

    virtqueue_push(request->queue, element, wanted ? header.len : 0);
    virtio_notify(VIRTIO_DEVICE(request->folder), request->queue);
    g_free(request->in);
    g_free(request);
}

static int take_arguments(ShareRequest *request)
{
    VirtQueueElement *element = &request->element;
    size_t size = iov_size(element->out_sg, element->out_num);
    size_t at = sizeof(request->header);

    if (size < at) {
        return -EINVAL;
    }
    iov_to_buf(element->out_sg, element->out_num, 0, &request->header, at);
    size -= at;
    if (request->header.opcode == FUSE_WRITE) {
        size = MIN(size, sizeof(struct fuse_write_in));
    }
    if (size > MOST_ARGUMENTS) {
        return -E2BIG;
    }
    request->in = g_malloc0(size + PADDING);
    request->in_size = iov_to_buf(element->out_sg, element->out_num, at,
                                  request->in, size);
    return 0;
}

/*
 * This runs in the thread of the CPU that asked. On a busy host, waking another
 * thread would take far longer than the system call.
 */
static void serve(VirtIODevice *vdev, VirtQueue *queue)
{
    ShareRequest *request;

    while ((request = virtqueue_pop(queue, sizeof(*request)))) {
        int result;

        *request = (ShareRequest) {
            .element = request->element,
            .folder = SHARED_FOLDER(vdev),
            .queue = queue,
        };
        result = take_arguments(request) ?: share_handle(request);
        if (result != SHARE_LATER) {
            share_finish(request, result);
        }
    }
}

static void get_config(VirtIODevice *vdev, uint8_t *data)
{
    struct virtio_fs_config config = { .num_request_queues = cpu_to_le32(1) };

    pstrcpy((char *)config.tag, sizeof(config.tag), SHARED_FOLDER(vdev)->tag);
    memcpy(data, &config, sizeof(config));
}

static uint64_t get_features(VirtIODevice *vdev, uint64_t offered, Error **errp)
{
    return offered;
}

static void reset(VirtIODevice *vdev)
{
    share_end_session(SHARED_FOLDER(vdev));
}

static void realize(DeviceState *dev, Error **errp)
{
    SharedFolder *folder = SHARED_FOLDER(dev);
    VirtIODevice *vdev = VIRTIO_DEVICE(dev);

    if (!folder->path || !folder->tag) {
        error_setg(errp, "a shared folder needs a path and a tag");
        return;
    }
    if (!share_open_root(folder, errp)) {
        return;
    }
    folder->files = g_hash_table_new(NULL, NULL);
    share_init_locks(folder);
    virtio_init(vdev, VIRTIO_ID_FS, sizeof(struct virtio_fs_config));
    for (int i = 0; i < QUEUES; i++) {
        virtio_add_queue(vdev, VIRTQUEUE_MAX_SIZE, serve);
    }
}

/* The host's open files and locks cannot be saved. */
static int pre_save(void *opaque)
{
    return SHARED_FOLDER(opaque)->mounted ? -EBUSY : 0;
}

static const VMStateDescription state = {
    .name = TYPE_SHARED_FOLDER,
    .pre_save = pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_VIRTIO_DEVICE,
        VMSTATE_END_OF_LIST()
    },
};

static const Property properties[] = {
    DEFINE_PROP_STRING("path", SharedFolder, path),
    DEFINE_PROP_STRING("tag", SharedFolder, tag),
    DEFINE_PROP_UINT32("owner", SharedFolder, owner, 0),
};

static void class_init(ObjectClass *klass, void *data)
{
    VirtioDeviceClass *vdc = VIRTIO_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    vdc->realize = realize;
    vdc->reset = reset;
    vdc->get_config = get_config;
    vdc->get_features = get_features;
    dc->vmsd = &state;
    device_class_set_props(dc, properties);
}

#define TYPE_SHARED_FOLDER_PCI "shared-folder-pci-base"
OBJECT_DECLARE_SIMPLE_TYPE(SharedFolderPCI, SHARED_FOLDER_PCI)

struct SharedFolderPCI {
    VirtIOPCIProxy parent_obj;

    SharedFolder folder;
};

static void pci_realize(VirtIOPCIProxy *proxy, Error **errp)
{
    proxy->nvectors = QUEUES + 1;
    qdev_realize(DEVICE(&SHARED_FOLDER_PCI(proxy)->folder), BUS(&proxy->bus),
                 errp);
}

static void pci_class_init(ObjectClass *klass, void *data)
{
    VIRTIO_PCI_CLASS(klass)->realize = pci_realize;
    PCI_DEVICE_CLASS(klass)->class_id = PCI_CLASS_STORAGE_OTHER;
    DEVICE_CLASS(klass)->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_STORAGE, DEVICE_CLASS(klass)->categories);
}

static void pci_instance_init(Object *object)
{
    virtio_instance_init_common(object, &SHARED_FOLDER_PCI(object)->folder,
                                sizeof(SharedFolder), TYPE_SHARED_FOLDER);
}

static void register_types(void)
{
    static const TypeInfo device = {
        .name = TYPE_SHARED_FOLDER,
        .parent = TYPE_VIRTIO_DEVICE,
        .instance_size = sizeof(SharedFolder),
        .class_init = class_init,
    };
    static const VirtioPCIDeviceTypeInfo pci = {
        .base_name = TYPE_SHARED_FOLDER_PCI,
        .non_transitional_name = "shared-folder",
        .instance_size = sizeof(SharedFolderPCI),
        .instance_init = pci_instance_init,
        .class_init = pci_class_init,
    };

    type_register_static(&device);
    virtio_pci_types_register(&pci);
}

type_init(register_types)
