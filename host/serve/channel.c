#include "host/serve/channel.h"

#include "host/base/io.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

struct error *channel_send_body(int socket, uint32_t slot, const void *bytes, size_t size)
{
	SCOPED(fd_release) int fd = memfd_create("kvmprof", MFD_CLOEXEC);
	union one_descriptor control = { .room = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &slot, sizeof(slot) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (fd < 0)
		return error_from_errno(errno, "cannot make an answer");
	TRY(io_write_all(fd, bytes, size));
	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0
		       ? error_from_errno(errno, "the HTTP server takes no answers")
		       : NULL;
}

bool channel_receive_body(int socket, uint32_t *ret_slot, int *ret_fd)
{
	union one_descriptor control;
	struct msghdr message = { .msg_iov = &(struct iovec){ ret_slot, sizeof(*ret_slot) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (recvmsg(socket, &message, MSG_DONTWAIT) != sizeof(*ret_slot) || !CMSG_FIRSTHDR(&message))
		return false;
	memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
	return true;
}
