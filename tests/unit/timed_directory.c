#include "guestmount/timed_directory.h"
#include "guestmount/directory_helper.h"
#include "guestmount/remove_tree.h"
#include "host/base/directory_source.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool may_mount;
static char *top;
static GString *warned;

static void keep_warning(void *context, const char *message)
{
	g_string_append_printf(warned, "%s\n", message);
}

static const struct warnings warnings = { keep_warning };

static int enter_new_tree(void **state)
{
	top = g_dir_make_tmp("kvmprof-test.XXXXXX", NULL);
	warned = g_string_new(NULL);
	return !top || chdir(top) || mkdir("web", 0700) || mkdir("db", 0700) ||
	       !g_file_set_contents("db/file", "of db", -1, NULL);
}

static int leave_tree(void **state)
{
	remove_tree(top);
	g_free(top);
	g_string_free(warned, TRUE);
	return chdir("/");
}

/* A FUSE mount whose device nobody reads. */
static int hang(const char *path)
{
	int device = may_mount ? open("/dev/fuse", O_RDWR | O_CLOEXEC) : -1;
	g_autofree char *options = g_strdup_printf("fd=%d,rootmode=40000,user_id=0,group_id=0", device);

	if (device < 0)
		skip();
	assert_int_equal(mount("hung", path, "fuse", 0, options), 0);
	return device;
}

static void end_hang(const char *path, int device)
{
	close(device);
	assert_int_equal(umount2(path, MNT_DETACH), 0);
}

/* The digest of a guest's file, the names in its directory, or the error. */
static char *outcome(const struct file_source *tree, const char *guest, const char *path)
{
	SCOPED(file_source_release) struct file_source *root = NULL;
	SCOPED(error_release) struct error *err = tree->methods->enter(tree, guest, &root);
	g_autoptr(GPtrArray) names = NULL;
	g_autoptr(GBytes) bytes = NULL;

	if (!err)
		err = g_str_has_suffix(path, "/") ? root->methods->list(root, path, &names)
						  : file_source_read(root, path, 1 << 20, &bytes);
	if (err)
		return g_strdup_printf("%d %s", error_code(err), error_message(err));
	if (!names)
		return g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
	g_ptr_array_add(names, NULL);
	return g_strjoinv(" ", (char **)names->pdata);
}

static int code_of(const struct file_source *tree, const char *guest)
{
	g_autofree char *text = outcome(tree, guest, "/");
	return (int)g_ascii_strtoll(text, NULL, 10);
}

TEST(files_listings_and_errors_are_those_of_the_directory_itself)
{
	static const char *const paths[] = { "/",     "/empty", "/chunk", "/large",  "/absent",	   "/fifo",
					     "/link", "/many",	"/many/", "/large/", "/../db/file" };
	SCOPED(file_source_release) struct file_source *plain = NULL;
	SCOPED(file_source_release) struct file_source *timed = NULL;
	g_autoptr(GString) numbers = g_string_new(NULL);

	assert_int_equal(
		mkdir("web/many", 0700) | mkfifo("web/fifo", 0600) | symlink("/etc/passwd", "web/link"), 0);
	for (int i = 0; i < 50000; i++)
		g_string_append_printf(numbers, "%d ", i);
	for (int i = 0; i < 400; i++) {
		g_autofree char *name = g_strdup_printf("web/many/%0200d", i);
		assert_int_equal(mkdir(name, 0700), 0);
	}
	assert_true(g_file_set_contents("web/empty", "", 0, NULL));
	assert_true(g_file_set_contents("web/chunk", numbers->str, DIRECTORY_CHUNK_SIZE, NULL));
	assert_true(g_file_set_contents("web/large", numbers->str, -1, NULL));
	assert_null(directory_source_create("./", &plain));
	assert_null(timed_directory_create("./", &warnings, &timed));
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(paths); i++) {
		const char *guest = i % 2 ? "web" : "absent";
		g_autofree char *expected = outcome(plain, guest, paths[i / 2]),
				*actual = outcome(timed, guest, paths[i / 2]);
		assert_string_equal(actual, expected);
	}
	assert_string_equal(warned->str, "");
}

TEST(a_hung_guests_directory_gets_one_warning_is_not_asked_again_and_costs_no_other)
{
	SCOPED(file_source_release) struct file_source *tree = NULL;
	int device = hang("web");

	assert_null(timed_directory_create(".", &warnings, &tree));
	assert_int_equal(code_of(tree, "web"), ETIMEDOUT);
	g_autofree char *names = outcome(tree, "db", "/");
	assert_string_equal(names, "file");
	end_hang("web", device);
	assert_int_equal(code_of(tree, "web"), ETIMEDOUT);
	assert_string_equal(warned->str, "./web does not answer in time, so no more is read from it\n");
}

TEST(a_hung_mount_that_holds_all_guests_is_not_waited_for_once_for_each)
{
	SCOPED(file_source_release) struct file_source *tree = NULL;
	int device = hang("web");

	assert_null(timed_directory_create("web", &warnings, &tree));
	assert_int_equal(code_of(tree, "first"), ETIMEDOUT);
	end_hang("web", device);
	assert_int_equal(code_of(tree, "second"), ETIMEDOUT);
	assert_string_equal(warned->str, "web does not answer in time, so no more is read from it\n");
}

#define IN_NEW_TREE(test) cmocka_unit_test_setup_teardown(test, enter_new_tree, leave_tree)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		IN_NEW_TREE(files_listings_and_errors_are_those_of_the_directory_itself),
		IN_NEW_TREE(a_hung_guests_directory_gets_one_warning_is_not_asked_again_and_costs_no_other),
		IN_NEW_TREE(a_hung_mount_that_holds_all_guests_is_not_waited_for_once_for_each),
	};

	if (argc == 2 && g_str_equal(argv[1], DIRECTORY_HELPER_FLAG))
		directory_helper_run();
	may_mount = !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
