#include "guest/vm/lender.h"

#include "guest/vm/findings_cache.h"
#include "guestmount/agent.h"
#include "guestmount/background_source.h"
#include "host/arch/arch.h"
#include "host/base/io.h"
#include "host/symbols/debuginfod.h"

#include <errno.h>
#include <sys/stat.h>

struct lender {
	const struct vm_options *options;
	const struct vm_facts *vm;
	struct hypervisor_memory memory;
	struct file_source
		*sources[FILE_ORIGINS]; /* Those that are this guest's own, once they are opened. */
	bool disks_are_lent;
	struct agent *agent; /* Or NULL. */
	struct findings_cache findings;
};

struct lender *lender_create(const struct vm_options *options, const struct vm_facts *vm, bool keeps_findings)
{
	struct lender *lender = g_new(struct lender, 1);

	*lender = (struct lender){ options, vm };
	hypervisor_memory_init(&lender->memory, vm->pid, options->kvm);
	if (keeps_findings && !options->no_memory)
		findings_cache_init(&lender->findings, vm->pid);
	return lender;
}

void lender_destroy(struct lender *lender)
{
	for (size_t origin = 0; origin < FILE_ORIGINS; origin++)
		file_source_destroy(lender->sources[origin]);
	agent_release(&lender->agent);
	findings_cache_deinit(&lender->findings);
	hypervisor_memory_deinit(&lender->memory);
	g_free(lender);
}

void lender_rest(struct lender *lender, bool disks_are_lent)
{
	g_clear_pointer(&lender->agent, agent_destroy);
	lender->disks_are_lent = disks_are_lent;
	if (!disks_are_lent && !lender->options->is_live)
		g_clear_pointer(&lender->sources[FILES_DISKS], file_source_destroy);
}

uint64_t lender_bytes_read(const struct lender *lender)
{
	return lender->memory.bytes_read;
}

/* NULL unless the payload is a string. */
static const char *text_of(const struct request *request)
{
	return request->size && !((const char *)request->payload)[request->size - 1] ? request->payload
										     : NULL;
}

static struct error *refuse(void)
{
	return error_from_errno(EPERM, "the recorder refused the request");
}

static struct error *give_options(struct lender *lender, const struct request *request, struct answer *answer)
{
	const struct vm_options *options = lender->options;
	const struct kernel_symbols *given = options->sources->default_guest_kernel;
	struct worker_options told = {
		.since_ns = lender->vm->since_ns,
		.wants_stacks = options->wants_stacks,
		.wants_variables = options->wants_variables,
		.wants_threads = options->wants_threads,
		.wants_waits = options->wants_waits,
		.wants_devices = options->wants_devices,
		.may_read_memory = !options->no_memory,
		.may_ask_agent = options->may_ask_agent && lender->vm->identity.uuid,
		.may_download = options->sources->guests_may_download,
		.is_domain = lender->vm->identity.uuid != NULL,
		.disks_are_given = options->sources->disks.are_given,
		.is_live = options->is_live,
		.mode_is_stale = guest_mode_is_stale_here(),
		.keeps_findings = lender->findings.owner != NULL,
		.has_given_kernel = given && given->text.size,
		.has_elf_address = options->sources->guest_elf.address.is_given,
		.elf_address = options->sources->guest_elf.address.value,
	};

	if (told.has_given_kernel && !given->is_unrelocated) {
		told.given_stext = given->stext_address;
		told.given_end = given->text.start + given->text.size;
	}
	bytes_put(answer->payload, &told, sizeof(told));
	return NULL;
}

static struct error *give_ram_layout(struct lender *lender, const struct request *request,
				     struct answer *answer)
{
	struct ram_source ram = hypervisor_memory_source(&lender->memory);
	g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));

	if (lender->options->no_memory)
		return refuse();
	TRY((request->kind == ASK_RAM_SLOTS ? ram.list_slots : ram.list_blocks)(ram.context, blocks));
	bytes_put(answer->payload, blocks->data, blocks->len * sizeof(struct ram_slot));
	return NULL;
}

static struct error *give_paging(struct lender *lender, const struct request *request, struct answer *answer)
{
	struct ram_source ram = hypervisor_memory_source(&lender->memory);

	if (lender->options->no_memory)
		return refuse();
	struct vcpu_paging paging = ram.read_paging(ram.context);
	bytes_put(answer->payload, &paging, sizeof(paging));
	return NULL;
}

static struct error *give_ram(struct lender *lender, const struct request *request, struct answer *answer)
{
	struct ram_source ram = hypervisor_memory_source(&lender->memory);
	uint64_t hva = request->arguments[0], size = request->arguments[1];
	uint32_t state;

	if (size > MAX_RAM_READ)
		return refuse();
	uint8_t *bytes = g_byte_array_set_size(answer->payload, (guint)(sizeof(state) + size))->data;
	state = ram.read(ram.context, hva, memset(bytes + sizeof(state), 0, size), size);
	memcpy(bytes, &state, sizeof(state));
	return NULL;
}

static struct error *give_ram_pieces(struct lender *lender, const struct request *request,
				     struct answer *answer)
{
	struct ram_source ram = hypervisor_memory_source(&lender->memory);
	struct cursor hvas = cursor_make(request->payload, request->size, false);
	uint64_t size = request->arguments[0], count = request->size / sizeof(uint64_t);

	if (!size || !count || count > MAX_RAM_READ / size)
		return refuse();
	uint8_t *bytes =
		memset(g_byte_array_set_size(answer->payload, (guint)(count * size))->data, 0, count * size);
	for (size_t i = 0; i < count; i++)
		ram.read(ram.context, cursor_u64(&hvas), bytes + i * size, size);
	return NULL;
}

static struct error *check_vm(struct lender *lender, const struct request *request, struct answer *answer)
{
	return hypervisor_has_vm(lender->vm->pid, SIZE_MAX) ? NULL : error_new("it has no VM");
}

/* *@ret is NULL if the guest has no such source. A directory may appear after its guest has started. */
static struct error *find_source(struct lender *lender, uint64_t origin, const struct file_source **ret)
{
	const struct symbol_sources *sources = lender->options->sources;
	int32_t pid = lender->vm->pid;

	if (origin >= FILE_ORIGINS ||
	    (origin == FILES_DISKS && !lender->disks_are_lent && !lender->options->is_live))
		return refuse();
	struct file_source **own = &lender->sources[origin];
	if (!*own && origin == FILES_GUESTMOUNT)
		TRY(sources_enter_guest(sources, pid, lender->vm->identity.name, own));
	else if (!*own && origin == FILES_DISK_COPIES && sources->disks.open_copies)
		TRY(sources->disks.open_copies(sources->disks.context, pid, own));
	else if (!*own && origin == FILES_DISKS)
		*own = sources_open_disks(sources, pid);
	if (*own && origin == FILES_DISKS && (*own)->is_slow && lender->options->is_live)
		*own = background_source_create(*own, sources->disks.open, sources->disks.context, pid);
	*ret = origin == FILES_BUILD_ID_CACHE ? sources->host.cache
	       : origin == FILES_HOST	      ? sources->host.root
					      : *own;
	return NULL;
}

static struct error *give_label(struct lender *lender, const struct request *request, struct answer *answer)
{
	const struct file_source *source;

	TRY(find_source(lender, request->arguments[0], &source));
	if (source)
		bytes_put_string(answer->payload, source->label);
	return NULL;
}

/* The cache holds other machines' files too, so it lends only those that are asked for by build id. */
static bool is_build_id_path(const char *path)
{
	return g_regex_match_simple("^/\\.build-id/[0-9a-f]{2}/[0-9a-f]+(/(elf|vdso|debug))?$", path,
				    G_REGEX_RAW, 0);
}

static bool is_system_path(const char *path)
{
	return g_regex_match_simple("^/(usr|s?bin|lib(64)?)/", path, G_REGEX_RAW, 0) && !strstr(path, "/..");
}

static bool is_public_program(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_mode & S_IROTH && elf_file_has_magic(fd);
}

static struct error *give_file(struct lender *lender, const struct request *request, struct answer *answer)
{
	const char *path = text_of(request);
	const struct file_source *source;
	SCOPED(fd_release) int fd = -1;

	TRY(find_source(lender, request->arguments[0], &source));
	if (!source || !path || (request->arguments[0] == FILES_BUILD_ID_CACHE && !is_build_id_path(path)))
		return refuse();
	if (request->arguments[0] == FILES_HOST &&
	    (!is_system_path(path) || error_discard(source->methods->open(source, path, &fd)) ||
	     !is_public_program(fd)))
		return error_from_errno(ENOENT, "%s", path);
	if (fd < 0)
		TRY(source->methods->open(source, path, &fd));
	answer->fd = fd_take(&fd);
	return NULL;
}

static struct error *download(struct lender *lender, const struct request *request, struct answer *answer)
{
	struct build_id id = build_id_make(request->payload, request->size);

	if (lender->options->sources->guests_may_download)
		answer->fd = debuginfod_open(&id, request->arguments[0]);
	return answer->fd < 0 ? error_from_errno(ENOENT, "debuginfod") : NULL;
}

static struct error *ask_agent(struct lender *lender, const struct request *request, struct answer *answer)
{
	const struct vm_identity *identity = &lender->vm->identity;
	int64_t handle = (int64_t)request->arguments[0];
	g_autofree char *words = NULL;

	if (!lender->options->may_ask_agent || !identity->uuid ||
	    (request->kind == ASK_AGENT_OPEN && !text_of(request)))
		return refuse();
	if (!lender->agent)
		TRY(agent_create(lender->options->libvirt_uri, identity->name, identity->uuid,
				 &lender->agent));
	TRY(request->kind == ASK_AGENT_OPEN   ? agent_open_file(lender->agent, text_of(request), &words)
	    : request->kind == ASK_AGENT_READ ? agent_read_file(lender->agent, handle, &words)
					      : agent_close_file(lender->agent, handle, &words));
	bytes_put_string(answer->payload, words);
	return NULL;
}

static struct error *give_hypervisor_maps(struct lender *lender, const struct request *request,
					  struct answer *answer)
{
	hypervisor_files_refresh(lender->vm->files);
	hypervisor_files_list(lender->vm->files, answer->payload);
	return NULL;
}

static struct error *give_hypervisor_file(struct lender *lender, const struct request *request,
					  struct answer *answer)
{
	return hypervisor_files_open(lender->vm->files, request->arguments[0], &answer->fd);
}

static struct error *list_elfs(struct lender *lender, const struct request *request, struct answer *answer)
{
	for (uint32_t i = 0; i < lender->vm->elfs.paths->len; i++) {
		SCOPED(fd_release) int fd = -1;
		if (!error_discard(elf_candidates_open(&lender->vm->elfs, i, &fd)))
			bytes_put_u32(answer->payload, i);
	}
	return NULL;
}

static struct error *give_elf(struct lender *lender, const struct request *request, struct answer *answer)
{
	return elf_candidates_open(&lender->vm->elfs, request->arguments[0], &answer->fd);
}

static struct error *give_findings(struct lender *lender, const struct request *request,
				   struct answer *answer)
{
	return findings_cache_read(&lender->findings, answer->payload);
}

static struct error *keep_findings(struct lender *lender, const struct request *request,
				   struct answer *answer)
{
	return findings_cache_write(&lender->findings, request->payload, request->size);
}

void lender_answer(struct lender *lender, const struct request *request, struct answer *answer)
{
	static struct error *(*const handlers[])(struct lender *, const struct request *, struct answer *) = {
		[ASK_OPTIONS] = give_options,
		[ASK_RAM_SLOTS] = give_ram_layout,
		[ASK_RAM_BLOCKS] = give_ram_layout,
		[ASK_RAM] = give_ram,
		[ASK_RAM_PIECES] = give_ram_pieces,
		[ASK_VM_EXISTS] = check_vm,
		[ASK_FILE_SOURCE] = give_label,
		[ASK_FILE] = give_file,
		[ASK_DOWNLOAD] = download,
		[ASK_AGENT_OPEN] = ask_agent,
		[ASK_AGENT_READ] = ask_agent,
		[ASK_AGENT_CLOSE] = ask_agent,
		[ASK_HYPERVISOR_MAPS] = give_hypervisor_maps,
		[ASK_HYPERVISOR_FILE] = give_hypervisor_file,
		[ASK_GUEST_ELFS] = list_elfs,
		[ASK_GUEST_ELF] = give_elf,
		[ASK_PAGING] = give_paging,
		[ASK_FINDINGS] = give_findings,
		[ASK_TO_KEEP] = keep_findings,
	};
	bool is_known = (size_t)request->kind < G_N_ELEMENTS(handlers) && handlers[request->kind];

	answer_fail(answer, is_known ? handlers[request->kind](lender, request, answer) : refuse());
}
