// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Which kernel consumers get fast registration. Linux has one flag for that and for remote
 * invalidation, which the cards lack, so consumers can be told apart only by their modules'
 * names. One that cannot work is refused before it connects: it would retry any later
 * failure at once, and flood its server.
 */
#include "verbs/fast_reg/state.h"

enum mthca_trait {
	/* It works with any peer, and so is served without fast_reg=1. */
	MTHCA_SERVED = BIT(0),
	/* It cannot connect without regions. */
	MTHCA_MUST_REGISTER = BIT(1),
	/* It never signals a REG_MR or LOCAL_INV, and so needs no NOP WQE. */
	MTHCA_UNSIGNALLED = BIT(2),
	/*
	 * Its clients look at each completion, and invalidate for themselves if the send has
	 * not. So a plain send does for one with invalidate. Any other peer might take its
	 * memory for closed.
	 */
	MTHCA_PEER_INVALIDATES = BIT(3),
	/* If it is offered regions, it takes a global key only when a parameter tells it to. */
	MTHCA_KEY_IS_A_SETTING = BIT(4),
	MTHCA_NEVER_WORKS = BIT(5),
};

struct mthca_consumer {
	const char *module;
	const char *name;
	unsigned int traits;
};

#define SERVER	(MTHCA_SERVED | MTHCA_UNSIGNALLED)

static const struct mthca_consumer mthca_consumers[] = {
	{ "ib_srp", "SRP", MTHCA_SERVED | MTHCA_UNSIGNALLED | MTHCA_KEY_IS_A_SETTING },
	{ "ib_srpt", "the SRP target", SERVER },
	{ "ib_isert", "the iSER target", SERVER | MTHCA_PEER_INVALIDATES },
	{ "nvmet_rdma", "the NVMe target", SERVER | MTHCA_PEER_INVALIDATES },
	{ "rpcrdma", "the NFS server", SERVER | MTHCA_PEER_INVALIDATES },
	{ "ib_iser", "iSER", MTHCA_MUST_REGISTER | MTHCA_UNSIGNALLED | MTHCA_KEY_IS_A_SETTING },
	{ "nvme_rdma", "the NVMe host", MTHCA_MUST_REGISTER | MTHCA_KEY_IS_A_SETTING },
	{ "rds_rdma", "RDS", MTHCA_MUST_REGISTER },
	{ "cifs", "SMB Direct", MTHCA_MUST_REGISTER },
	{ "ksmbd", "SMB Direct", MTHCA_MUST_REGISTER | MTHCA_UNSIGNALLED },
	{ "rtrs_core", "RTRS", MTHCA_MUST_REGISTER | MTHCA_NEVER_WORKS },
	{ KBUILD_MODNAME, "the self-test", MTHCA_SERVED | MTHCA_UNSIGNALLED },
};

static const struct mthca_consumer *const mthca_srp = &mthca_consumers[0];

/* It is in one module with the server. */
static const struct mthca_consumer mthca_nfs_client = {
	"rpcrdma", "the NFS client", MTHCA_MUST_REGISTER
};

static const struct mthca_consumer mthca_stranger = { .name = "this consumer" };

static const struct mthca_consumer *mthca_consumer_of(const struct ib_pd *pd)
{
	int i;

	if (!to_fast_reg(pd->device) || !pd->res.kern_name)
		return &mthca_stranger;
	for (i = 0; i < ARRAY_SIZE(mthca_consumers); i++)
		if (!strcmp(pd->res.kern_name, mthca_consumers[i].module))
			return &mthca_consumers[i];
	return &mthca_stranger;
}

/* Of the errors that fit, this is the one after which mount.nfs does not try again. */
static int mthca_turn_away(const struct ib_pd *pd, const struct mthca_consumer *consumer,
			   const char *why)
{
	ibdev_warn_ratelimited(pd->device, "%s: refusing %s, %s use TCP over IPoIB\n",
			       pd->res.kern_name, consumer->name, why);
	return -EPROTONOSUPPORT;
}

static int mthca_admit(const struct ib_pd *pd, const struct mthca_consumer *consumer)
{
	if (consumer->traits & MTHCA_NEVER_WORKS)
		return mthca_turn_away(pd, consumer, "which needs remote invalidation:");
	if (!(consumer->traits & MTHCA_SERVED) && mthca_params.fast_reg != MTHCA_FAST_REG_ALL)
		return mthca_turn_away(pd, consumer,
				       "which needs fast registration: load ib_mthca with fast_reg=1, or");
	if (!(consumer->traits & MTHCA_UNSIGNALLED) &&
	    mthca_nops_are_ruled_out(to_fast_reg(pd->device)))
		return mthca_turn_away(pd, consumer, "which needs NOP WQEs:");
	return 0;
}

static int mthca_admit_early(const struct ib_pd *pd, const struct mthca_consumer *consumer)
{
	return consumer->traits & MTHCA_MUST_REGISTER ? mthca_admit(pd, consumer) : 0;
}

/* Whether the administrator has asked for the key that this PD's consumer wants */
bool mthca_global_key_is_a_setting(const struct ib_pd *pd)
{
	return (mthca_consumer_of(pd)->traits & MTHCA_KEY_IS_A_SETTING) &&
	       (READ_ONCE(pd->device->attrs.device_cap_flags) & IB_DEVICE_MEM_MGT_EXTENSIONS);
}

bool mthca_may_send_with_invalidate(const struct mthca_qp *qp)
{
	return qp->service == MTHCA_SERVICE_RC &&
	       (mthca_consumer_of(qp->ibqp.pd)->traits & MTHCA_PEER_INVALIDATES);
}

int mthca_admit_pd(struct ib_pd *pd)
{
	const struct mthca_consumer *consumer = mthca_consumer_of(pd);

	if (consumer == mthca_srp)
		mthca_offer_expect_srp(to_fast_reg(pd->device), false);
	return mthca_admit_early(pd, consumer);
}

/* After a move to another network namespace, SRP is given the device again. */
void mthca_dismiss_pd(struct ib_pd *pd)
{
	if (mthca_consumer_of(pd) == mthca_srp)
		mthca_offer_expect_srp(to_fast_reg(pd->device), true);
}

/* RDS has its PD before any port is active, and so before the verdict on NOP WQEs. */
int mthca_admit_qp(const struct mthca_qp *qp, const struct ib_qp_init_attr *init)
{
	const struct ib_pd *pd = qp->ibqp.pd;
	const struct mthca_consumer *consumer = mthca_consumer_of(pd);

	/* Only the server reads and writes. */
	if (consumer->module && !strcmp(consumer->module, mthca_nfs_client.module) &&
	    !init->cap.max_rdma_ctxs) {
		consumer = &mthca_nfs_client;
		if (mthca_server_is_bad(to_fast_reg(pd->device), qp))
			return mthca_turn_away(pd, consumer,
					       "whose server sends with invalidate: patch the client, or");
	}
	return mthca_admit_early(pd, consumer);
}

int mthca_admit_region(struct ib_pd *pd)
{
	return mthca_admit(pd, mthca_consumer_of(pd));
}
