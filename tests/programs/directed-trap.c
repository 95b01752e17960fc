// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: directed-trap DEVICE
 *
 * Sends a directed-route Trap that has reached its end, from LID 0, which is how
 * firmware's own traps are told from all others.
 */
#include <err.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>

int main(int argc, char **argv)
{
	void *umad = umad_alloc(1, umad_size() + IB_MAD_SIZE);
	int port = argc == 2 && umad ? umad_open_port(argv[1], 1) : -1;
	int agent = umad_register(port, IB_SMI_DIRECT_CLASS, 1, 0, NULL);
	void *mad = umad_get_mad(umad);

	if (agent < 0)
		errx(1, "cannot use port 1 of that device");
	mad_set_field(mad, 0, IB_MAD_BASEVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, IB_SMI_DIRECT_CLASS);
	mad_set_field(mad, 0, IB_MAD_CLASSVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP);
	mad_set_field(mad, 0, IB_MAD_ATTRID_F, NOTICE);
	mad_set_field(mad, 0, IB_DRSMP_HOPPTR_F, 1);
	umad_set_addr(umad, 0xffff, 0, 0, 0);
	if (umad_send(port, agent, umad, IB_MAD_SIZE, 0, 0))
		err(1, "umad_send");
	return 0;
}
