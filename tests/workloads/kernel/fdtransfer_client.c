/*
 * fdtransfer_client UID [FOLDER]: a client of async-profiler's fdtransfer protocol, as that user,
 * in PID, network and mount namespaces of its own, with an empty file system on FOLDER.
 *
 * It prints its pid as seen from outside, and then answers each line of stdin with one line.
 * A request is given in hex, so that the test decides on every byte.
 *
 *   connect PATH    errno
 *   ask HEX         the reply: length, type, errno, tid, whether a descriptor came; or "closed"
 *   map             errno of mapping the last descriptor
 *   keep            never closes the last descriptor
 *   hangup          closes the last connection
 *   thread          the tid of a new, idle thread
 *   crowd HEX       many threads ask at once, each for itself: how many got a reply of their own
 *   open HEX        errno of calling perf_event_open itself, with this attr
 *   sample          the kernel addresses in samples of the last descriptor, an event
 *   save PATH       errno of copying the last descriptor to this file
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../workload.h"

#define CROWD 64
#define TID_OFFSET 4

struct message {
	unsigned char bytes[8192];
	size_t length;
};

struct reply {
	int32_t fields[4]; /* type, errno, tid, and room to see a reply that is too long */
	ssize_t length;
	int fd;
};

static int server = -1;
static int last_fd = -1;
static struct message request;
static pthread_barrier_t barrier;
static pid_t crowd_tids[CROWD];
static struct reply crowd_replies[CROWD];

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	perror(what);
	exit(1);
}

static int errno_of(long result)
{
	return result < 0 ? errno : 0;
}

static void parse_request(const char *hex)
{
	for (request.length = 0; hex[0] && hex[1]; hex += 2) {
		const char digits[] = { hex[0], hex[1], 0 };

		require(request.length < sizeof(request.bytes), "request too long");
		request.bytes[request.length++] = strtoul(digits, NULL, 16);
	}
}

/* An earlier connection stays open. */
static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_sec = 30 };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (path[0] == '@')
		address.sun_path[0] = 0;
	server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	require(server >= 0, "socket");
	setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return errno_of(connect(server, (struct sockaddr *)&address,
				offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static struct reply exchange(const struct message *message)
{
	struct reply reply = { .fd = -1 };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct iovec data = { reply.fields, sizeof(reply.fields) };
	struct msghdr received = { .msg_iov = &data,
				   .msg_iovlen = 1,
				   .msg_control = &control,
				   .msg_controllen = sizeof(control) };

	if (send(server, message->bytes, message->length, MSG_NOSIGNAL) < 0)
		return reply;
	reply.length = recvmsg(server, &received, 0);
	require(reply.length >= 0 || errno == ECONNRESET, "no reply");
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&reply.fd, CMSG_DATA(&control.header), sizeof(reply.fd));
	return reply;
}

static void ask(void)
{
	struct reply reply = exchange(&request);

	if (last_fd >= 0)
		close(last_fd);
	last_fd = reply.fd;
	if (reply.length <= 0)
		puts("closed");
	else
		printf("%zd %d %d %d %d\n", reply.length, reply.fields[0], reply.fields[1],
		       reply.fields[2], reply.fd >= 0);
}

static void *idle(void *tid)
{
	*(pid_t *)tid = gettid();
	pthread_barrier_wait(&barrier);
	pause();
	return NULL;
}

static pid_t start_idle_thread(void)
{
	static pid_t tid;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	require(!pthread_create(&thread, NULL, idle, &tid), "pthread_create");
	pthread_barrier_wait(&barrier);
	pthread_barrier_destroy(&barrier);
	return tid;
}

static void *ask_in_crowd(void *slot)
{
	pid_t *tid = slot;
	struct message own = request;

	*tid = gettid();
	memcpy(own.bytes + TID_OFFSET, tid, sizeof(*tid));
	pthread_barrier_wait(&barrier);
	crowd_replies[tid - crowd_tids] = exchange(&own);
	/* It may have read another thread's reply, so its own may still be in the making. */
	pthread_barrier_wait(&barrier);
	return NULL;
}

static int count_served_in_crowd(void)
{
	pthread_t threads[CROWD];
	int served = 0;

	pthread_barrier_init(&barrier, NULL, CROWD);
	for (int i = 0; i < CROWD; i++)
		require(!pthread_create(&threads[i], NULL, ask_in_crowd, &crowd_tids[i]), "thread");
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&barrier);

	for (int i = 0; i < CROWD; i++) {
		int own = 0;

		for (int j = 0; j < CROWD; j++)
			own += crowd_replies[j].fields[2] == crowd_tids[i] &&
			       crowd_replies[j].fd >= 0;
		served += own == 1;
	}
	for (int i = 0; i < CROWD; i++)
		close(crowd_replies[i].fd);
	return served;
}

static struct perf_event_mmap_page *map_event(void)
{
	return mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, last_fd,
		    0);
}

/* The ring is never consumed, so it does not wrap. A sample is a header and a call chain. */
static void print_kernel_frames(void)
{
	static char zeroes[1 << 20];
	struct perf_event_mmap_page *page = map_event();
	int zero_fd = open("/dev/zero", O_RDONLY);

	require(page != MAP_FAILED, "mmap");
	require(ioctl(last_fd, PERF_EVENT_IOC_ENABLE, 0) == 0, "enable");
	FOR_CPU_MS(300)
		require(read(zero_fd, zeroes, sizeof(zeroes)) > 0, "read /dev/zero");
	require(ioctl(last_fd, PERF_EVENT_IOC_DISABLE, 0) == 0, "disable");
	close(zero_fd);

	for (uint64_t offset = 0; offset < page->data_head;) {
		const struct perf_event_header *header =
			(void *)((char *)page + page->data_offset + offset);
		const uint64_t *chain = (const void *)(header + 1);

		for (uint64_t i = 1; header->type == PERF_RECORD_SAMPLE && i <= chain[0]; i++)
			if ((int64_t)chain[i] < 0 && chain[i] < PERF_CONTEXT_MAX)
				printf("%llx ", (unsigned long long)chain[i]);
		offset += header->size;
	}
	puts("");
}

static int save_to(const char *path)
{
	static char buffer[1 << 16];
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	ssize_t length;

	require(fd >= 0, path);
	while ((length = read(last_fd, buffer, sizeof(buffer))) > 0)
		require(write(fd, buffer, length) == length, path);
	close(fd);
	return errno_of(length);
}

static void obey(const char *verb, const char *argument)
{
	parse_request(argument);
	if (!strcmp(verb, "connect"))
		printf("%d\n", connect_to(argument));
	else if (!strcmp(verb, "ask"))
		ask();
	else if (!strcmp(verb, "map"))
		printf("%d\n", map_event() == MAP_FAILED ? errno : 0);
	else if (!strcmp(verb, "keep"))
		printf("%d\n", errno_of(dup(last_fd)));
	else if (!strcmp(verb, "hangup"))
		printf("%d\n", errno_of(close(server)));
	else if (!strcmp(verb, "thread"))
		printf("%d\n", start_idle_thread());
	else if (!strcmp(verb, "crowd"))
		printf("%d\n", count_served_in_crowd());
	else if (!strcmp(verb, "open"))
		printf("%d\n", errno_of(syscall(SYS_perf_event_open, request.bytes, 0, -1, -1, 0)));
	else if (!strcmp(verb, "sample"))
		print_kernel_frames();
	else if (!strcmp(verb, "save"))
		printf("%d\n", save_to(argument));
	else
		require(false, verb);
}

/* Returns in a child. The parent ends as the child does. */
static void isolate(uid_t uid, const char *private_folder)
{
	int outer_pid_pipe[2], status;

	require(pipe(outer_pid_pipe) == 0, "pipe");
	require(unshare(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWNS) == 0, "unshare");
	if (private_folder) {
		require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "private mounts");
		require(mount("none", private_folder, "tmpfs", 0, NULL) == 0, private_folder);
	}

	pid_t pid = fork();

	require(pid >= 0, "fork");
	if (pid) {
		require(write(outer_pid_pipe[1], &pid, sizeof(pid)) > 0, "write");
		require(waitpid(pid, &status, 0) == pid, "waitpid");
		exit(status != 0);
	}
	require(!setgroups(0, NULL) && !setgid(uid) && !setuid(uid), "change user");
	require(prctl(PR_SET_DUMPABLE, 1) == 0, "become dumpable, as after an exec");
	require(read(outer_pid_pipe[0], &pid, sizeof(pid)) > 0, "read");
	printf("%d\n", pid);
}

int main(int argc, char **argv)
{
	static char line[2 * sizeof(request.bytes) + 16];

	setlinebuf(stdout);
	isolate(number_argument(argc, argv, 1, 8888), argc > 2 ? argv[2] : NULL);
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;

		line[strcspn(line, "\n")] = 0;
		const char *verb = strsep(&rest, " ");

		obey(verb, rest ? rest : "");
	}
	return 0;
}
