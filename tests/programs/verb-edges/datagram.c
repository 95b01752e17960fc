// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles and multicast groups, and what arrives through them. */
#include "edges.h"

#define MULTICAST_QPN	0xffffff
#define MULTICAST_LID	0xc000
#define MOST_MEMBERS	64

static enum ibv_wc_status send_to(struct ibv_qp *qp, struct ibv_ah *ah, uint32_t qpn)
{
	return execute(qp, (struct ibv_send_wr){
		.opcode = IBV_WR_SEND, .wr.ud = { ah, qpn, QKEY },
	});
}

/* Loopback keeps its order, so a later datagram shows that none came before it. */
static bool has_received(struct ibv_qp *qp, struct ibv_wc *wc)
{
	struct ibv_qp *later = connected(new_qp(bench.pd, IBV_QPT_UD, bench.cq, 1));
	bool received;

	post_receive(qp, 0);
	check_eq(send_to(later, bench.ah, qp->qp_num), IBV_WC_SUCCESS);
	*wc = next_completion(qp->recv_cq);
	received = wc->src_qp != later->qp_num;
	check_ok(ibv_destroy_qp(later));
	return received;
}

static void report_delivery(struct ibv_ah *ah)
{
	struct ibv_cq *cq = must(ibv_create_cq(bench.context, 2, NULL, NULL, 0));
	struct ibv_qp *sender = connected(new_qp(bench.pd, IBV_QPT_UD, bench.cq, 1));
	struct ibv_qp *qp = connected(new_qp(bench.pd, IBV_QPT_UD, cq, 2));
	const struct ibv_grh *grh = (void *)bench.scratch;
	struct ibv_wc wc;
	bool received;

	post_receive(qp, 0);
	report("send", send_to(sender, ah, qp->qp_num));
	received = has_received(qp, &wc);
	report("received", received);
	if (received) {
		report("sl", wc.sl);
		report("is_global", !!(wc.wc_flags & IBV_WC_GRH));
	}
	if (received && (wc.wc_flags & IBV_WC_GRH)) {
		report("tclass", be32toh(grh->version_tclass_flow) >> 20 & 0xff);
		report("flow", be32toh(grh->version_tclass_flow) & 0xfffff);
		report("hops", grh->hop_limit);
	}
	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_qp(sender));
	check_ok(ibv_destroy_cq(cq));
}

static void create_ah(void)
{
	struct ibv_ah_attr attr = {
		.grh = { bench.port.address.gid, arg("flow"), arg("sgid"), arg("hops"),
			 arg("tclass") },
		.dlid = has_arg("dlid") ? arg("dlid") : bench.port.address.lid,
		.sl = arg("sl"), .src_path_bits = arg("path_bits"), .static_rate = arg("rate"),
		.is_global = arg("is_global"), .port_num = arg("port"),
	};
	struct ibv_ah *ah;

	if (!makes(ah, ibv_create_ah(bench.pd, &attr)))
		return;
	report_delivery(ah);
	check_ok(ibv_destroy_ah(ah));
}

static union ibv_gid group(uint8_t first, uint8_t last)
{
	return (union ibv_gid){ .raw = { first, 0x12, [15] = last } };
}

static bool hears(struct ibv_qp *qp, union ibv_gid gid)
{
	struct ibv_ah_attr attr = {
		.grh.dgid = gid, .dlid = MULTICAST_LID, .is_global = 1, .port_num = bench.port.num,
	};
	struct ibv_qp *sender = connected(new_qp(bench.pd, IBV_QPT_UD, bench.cq, 1));
	struct ibv_ah *ah = must(ibv_create_ah(bench.pd, &attr));
	struct ibv_wc wc;
	bool received;

	post_receive(connected(qp), 0);
	check_eq(send_to(sender, ah, MULTICAST_QPN), IBV_WC_SUCCESS);
	received = has_received(qp, &wc);
	check_ok(ibv_destroy_ah(ah));
	check_ok(ibv_destroy_qp(sender));
	return received;
}

/* Attaches, perhaps again, then detaches once. */
static void attach_mcast(void)
{
	struct ibv_cq *cq = must(ibv_create_cq(bench.context, 2, NULL, NULL, 0));
	union ibv_gid gid = group(arg("prefix"), 1), other = group(arg("prefix"), arg("detach"));
	struct ibv_qp *qp = new_qp(bench.pd, arg("type"), cq, 2);

	qp_raise(qp, towards_itself(qp), arg("state"));
	if (succeeds("status", ibv_attach_mcast(qp, &gid, arg("lid")))) {
		report("hears", hears(qp, gid));
		check(!succeeds("destroy", ibv_destroy_qp(qp)));
	}
	if (has_arg("second_lid"))
		succeeds("second", ibv_attach_mcast(qp, &gid, arg("second_lid")));
	succeeds("detach", ibv_detach_mcast(qp, &other, arg("detach_lid")));
	if (qp->qp_type == IBV_QPT_UD && arg("prefix") == 0xff)
		report("still_hears", hears(qp, gid));

	ibv_detach_mcast(qp, &gid, arg("lid"));
	if (has_arg("second_lid"))
		ibv_detach_mcast(qp, &gid, arg("second_lid"));
	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_cq(cq));
}

static void fill_group(void)
{
	struct ibv_qp *qps[MOST_MEMBERS];
	union ibv_gid gid = group(0xff, 1);
	unsigned int count = 0;
	int status = 0;

	for (; !status; count++) {
		check(count < MOST_MEMBERS);
		qps[count] = new_qp(bench.pd, IBV_QPT_UD, bench.cq, 1);
		errno = 0;
		status = ibv_attach_mcast(qps[count], &gid, MULTICAST_LID);
	}
	report_status("status", status);
	check_ok(ibv_destroy_qp(qps[--count]));
	report("members", count);
	while (count--) {
		check_ok(ibv_detach_mcast(qps[count], &gid, MULTICAST_LID));
		check_ok(ibv_destroy_qp(qps[count]));
	}
}

const struct verb datagram_verbs[] = {
	{ "create_ah", create_ah },
	{ "attach_mcast", attach_mcast },
	{ "fill_group", fill_group },
	{}
};
