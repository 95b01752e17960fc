// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Servers on newer cards, which send with invalidate. The card cannot receive that, and breaks
 * the connection. NFS then connects again at once and for ever, so after a few times it is
 * refused, and its requests fail instead of hanging.
 */
#include <linux/slab.h>

#include "verbs/fast_reg/state.h"

/* One invalid request could have another cause, and a mount must outlive that. */
#define STRIKES		3
#define MEMORY		(10 * HZ)

struct mthca_bad_server {
	struct list_head link;
	const void *transport;
	unsigned long last_strike;
	unsigned int strikes;
};

/* The event does not say what the request was. */
void mthca_explain_bad_request(const struct mthca_qp *qp)
{
	struct mthca_gate *gate = READ_ONCE(qp->gate);

	if (!gate || !READ_ONCE(gate->registers))
		return;
	gate->met_invalidation = true;
	ibdev_warn_ratelimited(qp->ibqp.device,
			       "%s got an invalid request on QP %#x, most likely a send with invalidate, which this card cannot receive: use a server on an InfiniHost, patch the client, or use TCP over IPoIB\n",
			       qp->ibqp.pd->res.kern_name, qp->qpn);
}

/* A new QP has no peer yet, but all connections of one mount give their CQs one context. */
static const void *mthca_transport_of(const struct mthca_qp *qp)
{
	return qp->ibqp.send_cq->cq_context;
}

void mthca_forget_servers(struct mthca_fast_reg *fast, bool all)
{
	struct mthca_bad_server *server, *next;

	list_for_each_entry_safe(server, next, &fast->bad_servers, link) {
		if (!all && jiffies - server->last_strike < MEMORY)
			continue;
		list_del(&server->link);
		kfree(server);
	}
}

static struct mthca_bad_server *mthca_find_server(struct mthca_fast_reg *fast,
						  const struct mthca_qp *qp)
{
	struct mthca_bad_server *server;

	lockdep_assert_held(&fast->gates_lock);
	mthca_forget_servers(fast, false);
	list_for_each_entry(server, &fast->bad_servers, link)
		if (server->transport == mthca_transport_of(qp))
			return server;
	return NULL;
}

/* For a QP that is being destroyed, perhaps so that pages can be written out */
void mthca_blame_server(struct mthca_fast_reg *fast, const struct mthca_qp *qp)
{
	struct mthca_bad_server *server = mthca_find_server(fast, qp);

	if (!server) {
		server = kzalloc(sizeof(*server), GFP_NOIO);
		if (!server)
			return;
		server->transport = mthca_transport_of(qp);
		list_add(&server->link, &fast->bad_servers);
	}
	server->strikes++;
	server->last_strike = jiffies;
}

bool mthca_server_is_bad(struct mthca_fast_reg *fast, const struct mthca_qp *qp)
{
	struct mthca_bad_server *server;

	guard(mutex)(&fast->gates_lock);
	server = mthca_find_server(fast, qp);
	return server && server->strikes >= STRIKES;
}
