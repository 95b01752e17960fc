// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An application with two faults of its own, which memcheck must still see through the provider. */
#include <assert.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static void use_entry_not_polled(const struct ibv_wc *wc)
{
	if (wc->status)
		puts("status");
}

static void use_id_never_set(const struct ibv_wc *wc)
{
	if (wc->wr_id)
		puts("wr_id");
}

int main(void)
{
	struct ibv_context *context = ibv_open_device(*ibv_get_device_list(NULL));
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	struct ibv_qp *qp = ibv_create_qp(ibv_alloc_pd(context), &(struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD });
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_recv_wr *wr = malloc(sizeof(*wr));
	struct ibv_wc *wcs = malloc(2 * sizeof(*wcs));

	wr->next = NULL;
	wr->sg_list = NULL;
	wr->num_sge = 0;
	assert(!ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	assert(!ibv_post_recv(qp, wr, &wr));
	attr.qp_state = IBV_QPS_ERR;
	assert(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	while (!ibv_poll_cq(cq, 2, wcs))
		continue;

	use_id_never_set(&wcs[0]);
	use_entry_not_polled(&wcs[1]);
	return 0;
}
