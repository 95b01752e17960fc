// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queries, domains, and destroying what is still in use. */
#include <fcntl.h>

#include "edges.h"

#define MOST_GIDS	128

#define report_member(structure, member) report(#member, (structure).member)

static void query_device(void)
{
	struct ibv_query_device_ex_input input = { .comp_mask = arg("comp_mask") };
	struct ibv_device_attr_ex attr;

	if (!succeeds("status", ibv_query_device_ex(bench.context, &input, &attr)))
		return;
	report_member(attr.orig_attr, max_qp_wr);
	report_member(attr.orig_attr, max_sge);
	report_member(attr.orig_attr, max_cqe);
	report_member(attr.orig_attr, max_qp_rd_atom);
	report_member(attr.orig_attr, max_qp_init_rd_atom);
	report_member(attr.orig_attr, max_mcast_qp_attach);
	report_member(attr.orig_attr, max_srq_wr);
	report_member(attr.orig_attr, max_srq_sge);
	report_member(attr.orig_attr, max_pkeys);
	report_member(attr.orig_attr, phys_port_cnt);
	report_member(bench.port.attr, gid_tbl_len);
	report_member(*bench.context, num_comp_vectors);
}

static void query_port(void)
{
	struct ibv_port_attr attr;

	if (!succeeds("status", ibv_query_port(bench.context, arg("port"), &attr)))
		return;
	report_member(attr, state);
	report_member(attr, phys_state);
	report_member(attr, max_mtu);
	report_member(attr, active_mtu);
	report_member(attr, active_width);
	report_member(attr, active_speed);
	report_member(attr, max_msg_sz);
	report_member(attr, gid_tbl_len);
	report_member(attr, pkey_tbl_len);
	report_member(attr, max_vl_num);
	report_member(attr, link_layer);
	report_member(attr, flags);
}

static void query_gid(void)
{
	struct ibv_gid_entry entry;

	if (succeeds("status", ibv_query_gid_ex(bench.context, arg("port"), arg("index"), &entry,
						arg("flags"))))
		report("guid", be64toh(entry.gid.global.interface_id));
	if (succeeds("classic", ibv_query_gid(bench.context, arg("port"), arg("index"),
					      &entry.gid)))
		report("classic_guid", be64toh(entry.gid.global.interface_id));
}

static void query_gid_table(void)
{
	struct ibv_gid_entry entries[MOST_GIDS];
	ssize_t count;

	check(arg("entries") <= MOST_GIDS);
	errno = 0;
	count = ibv_query_gid_table(bench.context, entries, arg("entries"), arg("flags"));
	if (report_status("status", count < 0 ? -count : 0))
		report("count", count);
}

static void query_pkey(void)
{
	__be16 pkey;

	if (succeeds("status", ibv_query_pkey(bench.context, arg("port"), arg("index"), &pkey)))
		report("pkey", be16toh(pkey));
}

enum tenant { NOBODY, REGION, QP, SRQ, HANDLE };

static void dealloc_pd(void)
{
	struct ibv_ah_attr path = port_path_to(&bench.port, &bench.port.address);
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_pd *pd = must(ibv_alloc_pd(bench.context));
	enum tenant tenant = arg("tenant");
	struct ibv_mr *mr = tenant == REGION ? must(ibv_reg_mr(pd, bench.scratch, 1, 0)) : NULL;
	struct ibv_qp *qp = tenant == QP ? new_qp(pd, IBV_QPT_RC, bench.cq, 1) : NULL;
	struct ibv_srq *srq = tenant == SRQ ? must(ibv_create_srq(pd, &init)) : NULL;
	struct ibv_ah *ah = tenant == HANDLE ? must(ibv_create_ah(pd, &path)) : NULL;

	if (succeeds("status", ibv_dealloc_pd(pd)))
		return;
	check_ok(mr ? ibv_dereg_mr(mr) : qp ? ibv_destroy_qp(qp) :
		 srq ? ibv_destroy_srq(srq) : ibv_destroy_ah(must(ah)));
	check_ok(ibv_dealloc_pd(pd));
}

static void destroy_in_use(void)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_comp_channel *channel = must(ibv_create_comp_channel(bench.context));
	struct ibv_qp_init_attr init = {
		.send_cq = must(ibv_create_cq(bench.context, 1, NULL, channel, 0)),
		.recv_cq = must(ibv_create_cq(bench.context, 1, NULL, NULL, 0)),
		.srq = must(ibv_create_srq(bench.pd, &srq)),
		.cap.max_send_wr = 1, .qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = must(ibv_create_qp(bench.pd, &init));

	check(!succeeds("status", ibv_destroy_cq(init.send_cq)));
	check(!succeeds("recv_cq", ibv_destroy_cq(init.recv_cq)));
	check(!succeeds("srq", ibv_destroy_srq(init.srq)));
	check(!succeeds("channel", ibv_destroy_comp_channel(channel)));
	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_srq(init.srq));
	check_ok(ibv_destroy_cq(init.recv_cq));
	check_ok(ibv_destroy_cq(init.send_cq));
	check_ok(ibv_destroy_comp_channel(channel));
}

static void alloc_td(void)
{
	struct ibv_td_init_attr attr = { .comp_mask = arg("comp_mask") };
	struct ibv_td *td;

	if (makes(td, ibv_alloc_td(bench.context, &attr)))
		check_ok(ibv_dealloc_td(td));
}

static void alloc_parent_domain(void)
{
	struct ibv_parent_domain_init_attr attr = { .pd = bench.pd, .comp_mask = arg("comp_mask") };
	struct ibv_pd *pd;

	if (makes(pd, ibv_alloc_parent_domain(bench.context, &attr)))
		check_ok(ibv_dealloc_pd(pd));
}

/* What no card can do. */
static void absent_verbs(void)
{
	struct ibv_xrcd_init_attr xrcd = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1, .oflags = O_CREAT,
	};
	struct ibv_wq_init_attr wq = { .max_wr = 1, .max_sge = 1, .pd = bench.pd, .cq = bench.cq };
	struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { 1, 1 } };
	struct ibv_counters_init_attr counters = {};
	struct ibv_alloc_dm_attr dm = { .length = 8 };
	struct ibv_sge sge = scratch_sge(1);

	succeeds("status", ibv_modify_cq(bench.cq, &moderation));
	succeeds("advice", ibv_advise_mr(bench.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1));
	report_object("xrcd", ibv_open_xrcd(bench.context, &xrcd));
	report_object("wq", ibv_create_wq(bench.context, &wq));
	report_object("counters", ibv_create_counters(bench.context, &counters));
	report_object("dm", ibv_alloc_dm(bench.context, &dm));
	report_object("null_mr", ibv_alloc_null_mr(bench.pd));
}

const struct verb device_verbs[] = {
	{ "query_device", query_device },
	{ "query_port", query_port },
	{ "query_gid", query_gid },
	{ "query_gid_table", query_gid_table },
	{ "query_pkey", query_pkey },
	{ "dealloc_pd", dealloc_pd },
	{ "destroy_in_use", destroy_in_use },
	{ "alloc_td", alloc_td },
	{ "alloc_parent_domain", alloc_parent_domain },
	{ "absent_verbs", absent_verbs },
	{}
};
