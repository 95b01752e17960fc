# SPDX-License-Identifier: GPL-2.0-or-later
system_ss.add(when: 'CONFIG_VIRTIO_PCI', if_true: files(
  'attributes.c',
  'device.c',
  'files.c',
  'locks.c',
  'names.c',
  'session.c',
))
