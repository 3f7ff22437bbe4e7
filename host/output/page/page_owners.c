#include "host/output/page/page_owners.h"

static const char idle[] = "idle";

static const char *vm_name(const struct machine *vm)
{
	return g_str_equal(vm->label, idle) ? "idle (VM)" : vm->label;
}

const char *page_owner(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct machine *vm = pipeline_vm(pipeline, sample);

	if (vm)
		return vm_name(vm);
	return pipeline_thread(pipeline, sample)->tid ? pipeline->machines->host->label : idle;
}

const char *page_name_on_host(const struct report_input *input, const char *name, bool with_host)
{
	return with_host ? names_format(input->pipeline->names, "%s: %s", report_input_host(input), name)
			 : name;
}

const char *page_vm_name(const struct report_input *input, const struct attributed *sample, bool with_host)
{
	return page_name_on_host(input, page_owner(input->pipeline, sample), with_host);
}

const char *page_name_of_vm(const struct report_input *input, const struct machine *vm, bool with_host)
{
	return page_name_on_host(input, vm_name(vm), with_host);
}

json_t *page_host(const struct report_input *input, bool with_host)
{
	return json_pack("{ss ss}", "work",
			 page_name_on_host(input, input->pipeline->machines->host->label, with_host), "idle",
			 page_name_on_host(input, idle, with_host));
}
