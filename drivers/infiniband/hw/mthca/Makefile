# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
obj-$(CONFIG_INFINIBAND_MTHCA) += ib_mthca.o

ib_mthca-y := debugfs.o main.o order.o params.o recovery.o shutdown.o stages.o trace.o
ib_mthca-y += $(addprefix fw/, cmd.o death.o hcr.o objects.o reset.o setup.o)
ib_mthca-y += $(addprefix res/, buf.o eq.o health.o icm.o ids.o irq.o layout.o limits.o \
		mcg.o memfree.o memory.o selftest.o setup.o tavor.o uar.o)
ib_mthca-y += $(addprefix verbs/, ah.o context.o cq.o device.o event.o lookup.o lost_events.o \
		mad.o mcast.o mr.o mw.o notify.o poll.o port.o qp.o qp_check.o qp_modify.o \
		qp_query.o queue_mem.o recv.o register.o restrack.o selftest.o send.o shape.o \
		special.o srq.o trap.o trial.o)
ib_mthca-$(CONFIG_INFINIBAND_MTHCA_FAST_REG) += $(addprefix verbs/fast_reg/, consumers.o \
		gate.o invalidation.o offer.o region.o round.o selftest.o setup.o)
ib_mthca-$(CONFIG_NET_DEVLINK) += devlink.o
ifdef CONFIG_INFINIBAND_USER_ACCESS
ib_mthca-y += verbs/import.o
endif
ib_mthca-$(CONFIG_INFINIBAND_MTHCA_KUNIT_TEST) += $(addprefix tests/, fake.o rig.o \
		command_test.o layout_test.o object_test.o poll_test.o post_test.o resource_test.o)

ccflags-y += -I$(src)
CFLAGS_main.o += -DMTHCA_NG_VERSION='"$(MTHCA_NG_VERSION)"'
