// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: sa-table port|guid
 * Fetch a whole table from the subnet administrator, walk it by the reply's
 * attribute offset, and compare each record with what its port reports.
 */

#include <err.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <string.h>

#define TIMEOUT_MS 20000
#define PORT_RECORD_ID 4	/* LID, port, options */
#define GUID_RECORD_ID 8	/* LID, block, reserved */

static char reply[65536] __attribute__((aligned(8)));

static int fetch_table(struct ibmad_port *port, unsigned int attribute)
{
	ib_rpc_t query = {
		.mgtclass = IB_SA_CLASS, .method = IB_MAD_METHOD_GET_TABLE,
		.attr.id = attribute, .dataoffs = IB_SA_DATA_OFFS,
	};
	int fd = mad_rpc_portid(port), length = sizeof(reply) - umad_size();
	ib_portid_t manager;

	if (ib_resolve_smlid_via(&manager, TIMEOUT_MS, port) < 0)
		errx(1, "no subnet manager");
	manager.qp = 1;
	manager.qkey = IB_DEFAULT_QP1_QKEY;
	if (mad_build_pkt(reply, &query, &manager, NULL, NULL) < 0 ||
	    umad_send(fd, mad_rpc_class_agent(port, IB_SA_CLASS), reply, IB_MAD_SIZE,
		      TIMEOUT_MS, 0) ||
	    umad_recv(fd, reply, &length, -1) < 0 || umad_status(reply))
		errx(1, "the subnet administrator did not answer");
	return length;
}

static void compare(struct ibmad_port *port, const uint8_t *record, int guids)
{
	const uint8_t *recorded = record + (guids ? GUID_RECORD_ID : PORT_RECORD_ID);
	ib_portid_t owner = { .lid = record[0] << 8 | record[1] };
	uint8_t reported[IB_SMP_DATA_SIZE] = {};

	if (!smp_query_via(reported, &owner, guids ? IB_ATTR_GUID_INFO : IB_ATTR_PORT_INFO,
			   record[2], TIMEOUT_MS, port))
		errx(1, "LID %d did not answer", owner.lid);
	if (memcmp(recorded, reported, sizeof(reported))) {
		xdump(stderr, "recorded\n", (void *)recorded, sizeof(reported));
		xdump(stderr, "reported\n", reported, sizeof(reported));
		errx(1, "record %d of LID %d differs", record[2], owner.lid);
	}
	printf("lid %d record %d\n", owner.lid, record[2]);
}

int main(int argc, char **argv)
{
	int classes[] = { IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_SA_CLASS };
	struct ibmad_port *port = mad_rpc_open_port(NULL, 1, classes, 3);
	int guids = argc > 1 && !strcmp(argv[1], "guid"), length, stride;
	uint8_t *mad;

	if (!port)
		errx(1, "cannot open port 1");
	length = fetch_table(port, guids ? IB_SA_ATTR_GUIDINFORECORD : IB_SA_ATTR_PORTINFORECORD);
	mad = umad_get_mad(reply);
	stride = 8 * (int)mad_get_field(mad, 0, IB_SA_ATTROFFS_F);
	if (!stride)
		errx(1, "the table is empty");
	for (int at = IB_SA_DATA_OFFS; at + stride <= length; at += stride)
		compare(port, mad + at, guids);
	return 0;
}
