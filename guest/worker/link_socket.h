/* Both ends of the socket between a worker and the recorder. They return false once the other has gone. */
#pragma once

#include "guest/worker/link.h"

/* The worker's end, on WORKER_SOCKET: a value for link.exchange. */
bool link_socket_exchange(struct link *link, const struct request *request, struct answer *answer);

/* The recorder's end. The request borrows @buffer. One that is too large counts as a worker that has gone. */
bool link_socket_receive(int socket, GByteArray *buffer, struct request *ret);
bool link_socket_answer(int socket, const struct answer *answer);
