/*
 * usage: hung-mount DIRECTORY COMMAND...
 * Runs the command with a FUSE mount on the directory that takes requests and never answers. A process that
 * waits for it cannot even be killed. Only the command sees the mount, which lasts until it ends. 77 means
 * that none can be made.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

static void *take_requests(void *pointer)
{
	static union {
		struct fuse_in_header header;
		char bytes[1 << 20];
	} request;
	const int device = *(int *)pointer;

	while (read(device, &request, sizeof(request)) > 0 || errno == ENOENT) {
		struct {
			struct fuse_out_header header;
			struct fuse_init_out init;
		} reply = { { sizeof(reply), 0, request.header.unique },
			    { FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
			      .flags = FUSE_PARALLEL_DIROPS } };
		if (request.header.opcode == FUSE_INIT && write(device, &reply, sizeof(reply)) < 0)
			break;
	}
	err(1, "/dev/fuse");
}

int main(int argc, char **argv)
{
	static int device;
	char options[80];
	pthread_t thread;
	int status;

	if (argc < 3)
		errx(2, "usage: hung-mount DIRECTORY COMMAND...");
	device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device, getuid(),
		 getgid());
	if (device < 0 || unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("hung", argv[1], "fuse", 0, options))
		err(77, "cannot mount %s", argv[1]);
	pid_t child = fork();
	if (!child) {
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	if (child < 0 || pthread_create(&thread, NULL, take_requests, &device) ||
	    waitpid(child, &status, 0) < 0)
		err(1, "cannot run %s", argv[2]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
