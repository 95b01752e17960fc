// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What is particular to UD: keys, sources, size and checksums. */
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "conformance/end.h"

/* With this bit set, a request asks for its QP's own Q_Key. */
#define OWN_QKEY 0x80000000

/* So many that an 8-bit count of destroyed QPs comes round again. */
#define JOB_QPS 256

static void names_its_source(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_ah_attr path = end->attr.ah_attr;
	struct ibv_wc wc;

	path.sl = 3;
	end->ah = new_ah(path);
	deliver(end, 1, 1);
	wc = expect_ok(end->peer->recv_cq, 1);
	check_eq(wc.src_qp, end->qp->qp_num);
	check_eq(!!(wc.wc_flags & IBV_WC_GRH), path.is_global);
	if (rig.port.attr.link_layer == IBV_LINK_LAYER_ETHERNET)
		return;
	check_eq(wc.slid, rig.port.address.lid);
	check_eq(wc.sl, path.sl);
	check_eq(wc.dlid_path_bits, 0);
}

static void send_with_qkey(struct end *end, uint32_t qkey, uint32_t length)
{
	struct work work;

	work_init(&work, end, IBV_WR_SEND, 1, 0, length);
	work.wr.wr.ud.remote_qkey = qkey;
	submit(end, &work.wr);
	expect_ok(end->send_cq, 1);
}

static uint32_t qkey_violations(void)
{
	struct ibv_port_attr attr;

	check_ok(ibv_query_port(rig.context, rig.port.num, &attr));
	return attr.qkey_viol_cntr;
}

static void wrong_qkey(void)
{
	struct end *end = new_pair((struct shape){});
	uint32_t before = qkey_violations();

	post_receive(end->peer, 1, 0, SLOT);
	send_with_qkey(end, QKEY + 1, 1);
	send_with_qkey(end, QKEY, 2);
	check_eq(expect_ok(end->peer->recv_cq, 1).byte_len, GRH_BYTES + 2);
	if (rig.port.device.device_cap_flags & IBV_DEVICE_BAD_QKEY_CNTR && before < UINT16_MAX)
		check(qkey_violations() > before);
}

static void own_qkey(void)
{
	struct end *end = new_pair((struct shape){});

	post_receive(end->peer, 1, 0, SLOT);
	send_with_qkey(end, OWN_QKEY, 1);
	send_with_qkey(end, QKEY, 2);
	check_eq(expect_ok(end->peer->recv_cq, 1).byte_len, GRH_BYTES + 1);
}

/* Devices differ on whether the sender is told, but nothing may be sent. */
static void longer_than_mtu(void)
{
	struct end *end = new_pair((struct shape){});
	enum ibv_wc_status status;

	post_receive(end->peer, 1, 0, DEFAULT_SIZE);
	post(end, IBV_WR_SEND, 1, 0, mtu_bytes(rig.port.attr.max_mtu) + 1);
	status = next_completion(HERE, end->send_cq).status;
	check(status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_SUCCESS);
	expect_idle(end->peer->recv_cq);
}

/* A device may fail the receive or drop the message, but must not write past the end. */
static void longer_than_receive(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_wc wc;

	pattern_fill(end->data, SLOT, 1);
	post_receive(end->peer, 1, 0, SLOT - 1);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	post(end, IBV_WR_SEND, 2, 0, 1);
	expect_run(end->send_cq, 1, 2, IBV_WC_SUCCESS);
	wc = next_completion(HERE, end->peer->recv_cq);
	if (wc.status == IBV_WC_SUCCESS)
		check_eq(wc.byte_len, GRH_BYTES + 1);
	else
		check_eq(wc.status, IBV_WC_LOC_LEN_ERR);
	check_poison(end->peer->data + SLOT - 1, SLOT);
}

/* A message that finds no receive is gone, and does no harm. */
static void dropped_without_receive(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_wc wc;

	post(end, IBV_WR_SEND, 1, 0, 1);
	expect_ok(end->send_cq, 1);
	settle();
	post_receive(end->peer, 2, 0, SLOT);
	post_receive(end->peer, 3, 0, SLOT);
	post(end, IBV_WR_SEND, 2, 0, SLOT);
	wc = expect_ok(end->peer->recv_cq, 2);
	/* On a very slow machine, the first was still on its way. */
	if (wc.byte_len == headroom() + 1)
		wc = expect_ok(end->peer->recv_cq, 3);
	check_eq(wc.byte_len, headroom() + SLOT);
}

static void one_list_many_destinations(void)
{
	struct end *end = new_pair((struct shape){}), *targets[4];
	struct work works[ARRAY_SIZE(targets)];

	for (size_t index = 0; index < ARRAY_SIZE(targets); index++) {
		targets[index] = new_end((struct shape){});
		connect_pair(targets[index]);
		aim(end, targets[index]);
		post_receive(targets[index], index, 0, SLOT);
		pattern_fill(end->data + index * SLOT, SLOT, index);
		work_init(&works[index], end, IBV_WR_SEND, index, index * SLOT, SLOT);
		if (index)
			works[index - 1].wr.next = &works[index].wr;
	}
	submit(end, &works[0].wr);
	for (size_t index = 0; index < ARRAY_SIZE(targets); index++) {
		expect_ok(targets[index]->recv_cq, index);
		check_pattern(targets[index]->data, SLOT, index);
	}
}

struct ipoib_packet {
	__be16 ethertype;
	__be16 reserved;
	struct iphdr ip;
	struct udphdr udp;
	uint8_t payload[32];
};

static uint16_t ones_sum(const void *data, size_t length, uint32_t sum)
{
	for (const uint8_t *bytes = data; length; bytes += 2, length -= 2)
		sum += bytes[0] << 8 | bytes[1];
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

static bool arrives_with_good_sums(struct end *end, unsigned int send_flags)
{
	struct work work;

	work_init(&work, end, IBV_WR_SEND, 1, 0, sizeof(struct ipoib_packet));
	work.wr.send_flags |= send_flags;
	post_receive(end->peer, 1, 0, sizeof(struct ipoib_packet));
	submit(end, &work.wr);
	return expect_ok(end->peer->recv_cq, 1).wc_flags & IBV_WC_IP_CSUM_OK;
}

static void checksum_offload(void)
{
	struct end *end = new_pair((struct shape){});
	struct ipoib_packet *sent = (void *)end->data, *got = (void *)end->peer->data;
	const uint16_t udp_length = sizeof(sent->udp) + sizeof(sent->payload);
	uint16_t pseudo_header;

	need_flag(IBV_DEVICE_UD_IP_CSUM, "UD checksum offload");
	*sent = (struct ipoib_packet){
		.ethertype = htobe16(0x0800),
		.ip = {
			.version = IPVERSION, .ihl = sizeof(sent->ip) / 4, .ttl = 1,
			.tot_len = htobe16(sizeof(sent->ip) + udp_length), .protocol = IPPROTO_UDP,
			.saddr = htobe32(0xc0000201), .daddr = htobe32(0xc0000202),
		},
		.udp = { .source = htobe16(9), .dest = htobe16(9), .len = htobe16(udp_length) },
	};
	pattern_fill(sent->payload, sizeof(sent->payload), 1);

	check(arrives_with_good_sums(end, IBV_SEND_IP_CSUM));
	pseudo_header = ones_sum(&got->ip.saddr, 2 * sizeof(in_addr_t), IPPROTO_UDP + udp_length);
	check_eq(ones_sum(&got->ip, sizeof(got->ip), 0), UINT16_MAX);
	check_eq(ones_sum(&got->udp, udp_length, pseudo_header), UINT16_MAX);

	*sent = *got;
	sent->payload[0] ^= 1;
	check(!arrives_with_good_sums(end, 0));
	check_bytes(got, sent, sizeof(*sent));
}

static struct ibv_qp *new_bare_qp(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = plain_qp_init(cq);

	return own(QP, must(ibv_create_qp(rig.pd, &init)));
}

/* A job that starts after another has ended must not receive what was sent to that one. */
static void misses_the_next_job(void)
{
	struct end *end = new_end((struct shape){});
	struct ibv_qp *job[JOB_QPS];
	uint32_t old[JOB_QPS];
	struct receive receive;
	struct ibv_recv_wr *bad;

	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
	for (int index = 0; index < JOB_QPS; index++) {
		job[index] = new_bare_qp(end->recv_cq);
		old[index] = job[index]->qp_num;
	}
	for (int index = 0; index < JOB_QPS; index++)
		release(job[index]);
	for (int index = 0; index < JOB_QPS; index++) {
		job[index] = new_bare_qp(end->recv_cq);
		for (int earlier = 0; earlier < JOB_QPS; earlier++)
			check(job[index]->qp_num != old[earlier]);
	}

	receive_init(&receive, end, 0, 0, 0);
	for (int index = 0; index < JOB_QPS; index++) {
		qp_raise(job[index], end->attr, IBV_QPS_RTR);
		check_ok(ibv_post_recv(job[index], &receive.wr, &bad));
	}
	for (int index = 0; index < JOB_QPS; index++) {
		end->attr.dest_qp_num = old[index];
		send_with_qkey(end, QKEY, 0);
	}
	/* This datagram is the last to be sent, and must be the first to arrive. */
	aim(end, end);
	exchange(end);
}

const struct test_case datagram_cases[] = {
	{ CASE(names_its_source), UD },
	{ CASE(wrong_qkey), UD },
	{ CASE(own_qkey), UD },
	{ CASE(longer_than_mtu), UD },
	{ CASE(longer_than_receive), UD },
	{ CASE(dropped_without_receive), UC | UD },
	{ CASE(one_list_many_destinations), UD },
	{ CASE(misses_the_next_job), UD },
	{ CASE(checksum_offload), UD },
	{}
};
