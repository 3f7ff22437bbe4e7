#include "host/cli/flags/time_flag.h"

#include <stdbool.h>
#include <string.h>

/* Digit by digit, since a double cannot hold nanoseconds after a hundred days of uptime. */
static const char *parse_decimal(const char *text, uint64_t *ret)
{
	char *at;
	uint64_t whole = g_ascii_strtoull(text, &at, 10);

	if (!g_ascii_isdigit(text[*text == '.']) || whole >= UINT64_MAX / BILLION)
		return NULL;
	*ret = whole * BILLION;
	if (*at == '.') {
		for (uint64_t place = BILLION / 10; g_ascii_isdigit(*++at); place /= 10)
			*ret += (uint64_t)(*at - '0') * place;
	}
	return at;
}

static bool parse_bound(const char *text, struct time_bound *ret)
{
	bool relative = *text == '+';
	const char *rest = parse_decimal(text + relative, &ret->billionths);
	bool percent = rest && !relative && g_str_equal(rest, "%");

	ret->kind = !*text ? TIME_OPEN : percent ? TIME_PERCENT : relative ? TIME_RELATIVE : TIME_ABSOLUTE;
	return !*text || (percent ? ret->billionths <= 100 * BILLION : rest && !*rest);
}

/* "10%/2" is the second slice of 10%. */
static bool parse_slice(const char *width, const char *number, struct time_range *ret)
{
	guint64 slice;

	if (!parse_bound(width, &ret->stop) || ret->stop.kind != TIME_PERCENT ||
	    !g_ascii_string_to_unsigned(number, 10, 1, 1000000, &slice, NULL))
		return false;
	ret->start = (struct time_bound){ TIME_PERCENT, ret->stop.billionths * (slice - 1) };
	ret->stop.billionths *= slice;
	return ret->stop.billionths <= 100 * BILLION;
}

struct error *time_range_parse(const char *text, struct time_range *ret)
{
	g_auto(GStrv) ends = g_strsplit_set(text, strchr(text, '%') ? ",-/" : ",", -1);
	bool valid = g_strv_length(ends) == 2;

	if (valid && strchr(text, '/'))
		valid = parse_slice(ends[0], ends[1], ret);
	else if (valid)
		valid = parse_bound(g_strstrip(ends[0]), &ret->start) &&
			parse_bound(g_strstrip(ends[1]), &ret->stop);
	if (!valid)
		return error_new("\"%s\" is not START,STOP, as in 1520.5,1522 or +2,+5 or 10%%,20%%", text);
	if (ret->start.kind == ret->stop.kind && ret->start.billionths > ret->stop.billionths)
		return error_new("\"%s\" stops before it starts", text);
	return NULL;
}
