#include "guest/worker/link_socket.h"

#include <errno.h>
#include <sys/socket.h>

union fd_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* @fd, unless it is -1, travels with the first byte. */
static bool send_all(int socket, struct iovec header, struct iovec payload, int fd)
{
	struct iovec parts[] = { header, payload };
	union fd_message control = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	for (; parts[0].iov_len + parts[1].iov_len; fd = -1) {
		message.msg_control = fd < 0 ? NULL : &control;
		message.msg_controllen = fd < 0 ? 0 : sizeof(control);
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
		if (sent <= 0)
			return false;
		for (struct iovec *part = parts; sent; part++) {
			size_t step = MIN((size_t)sent, part->iov_len);
			*part = (struct iovec){ (char *)part->iov_base + step, part->iov_len - step };
			sent -= (ssize_t)step;
		}
	}
	return true;
}

/* Without @ret_fd, a descriptor that was sent is dropped. */
static bool receive_all(int socket, void *buffer, size_t size, int *ret_fd)
{
	for (size_t done = 0; done < size;) {
		union fd_message control;
		struct msghdr message = { .msg_iov = &(struct iovec){ (char *)buffer + done, size - done },
					  .msg_iovlen = 1,
					  .msg_control = ret_fd ? &control : NULL,
					  .msg_controllen = ret_fd ? sizeof(control) : 0 };
		ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_WAITALL));
		if (received <= 0)
			return false;
		if (ret_fd && message.msg_controllen >= CMSG_LEN(sizeof(*ret_fd)))
			memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
		done += (size_t)received;
	}
	return true;
}

bool link_socket_exchange(struct link *link, const struct request *request, struct answer *answer)
{
	struct request_header header = { request->kind,
					 (uint32_t)request->size,
					 { request->arguments[0], request->arguments[1] } };

	if (!send_all(WORKER_SOCKET, (struct iovec){ &header, sizeof(header) },
		      (struct iovec){ (void *)request->payload, request->size }, -1))
		return false;
	if (request->kind == TELL_RESULTS)
		return true;
	if (!receive_all(WORKER_SOCKET, &answer->header, sizeof(answer->header), &answer->fd))
		return false;
	g_byte_array_set_size(answer->payload, answer->header.size);
	return receive_all(WORKER_SOCKET, answer->payload->data, answer->header.size, NULL);
}

bool link_socket_receive(int socket, GByteArray *buffer, struct request *ret)
{
	struct request_header header;

	if (!receive_all(socket, &header, sizeof(header), NULL) || header.size > MAX_REQUEST_SIZE)
		return false;
	g_byte_array_set_size(buffer, header.size);
	*ret = (struct request){
		header.kind, { header.arguments[0], header.arguments[1] }, buffer->data, header.size
	};
	return receive_all(socket, buffer->data, header.size, NULL);
}

bool link_socket_answer(int socket, const struct answer *answer)
{
	return send_all(socket, (struct iovec){ (void *)&answer->header, sizeof(answer->header) },
			(struct iovec){ answer->payload->data, answer->payload->len }, answer->fd);
}
