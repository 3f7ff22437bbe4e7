#include "host/cli/flags/time_flag.h"

#include "host/cli/flags/flags.h"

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

/* ISO 8601 has no form for what is left out. */
static char *complete_time_of_day(const char *text, GDateTime *now)
{
	g_autoptr(GRegex) form =
		g_regex_new("^\\s*(\\d{4}-\\d\\d-\\d\\d)?[ T]*(?:(\\d\\d?):(\\d\\d)(:[\\d.]+)?)? "
			    "*(Z|UTC|[-+][\\d:]+)?\\s*$",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(form, text, 0, &match) || g_match_info_get_match_count(match) < 2)
		return g_strdup(text);
	g_autofree char *today = g_date_time_format(now, "%F"), *date = g_match_info_fetch(match, 1),
			*hour = g_match_info_fetch(match, 2), *minute = g_match_info_fetch(match, 3),
			*second = g_match_info_fetch(match, 4), *zone = g_match_info_fetch(match, 5);
	return g_strdup_printf("%sT%02d:%s%s%s", *date ? date : today,
			       hour ? (int)g_ascii_strtoll(hour, NULL, 10) : 0,
			       minute && *minute ? minute : "00", second && *second ? second : ":00",
			       !zone	      ? ""
			       : *zone == 'U' ? "Z"
					      : zone);
}

struct error *time_of_day_parse(const char *text, uint64_t *ret_ns)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *whole = complete_time_of_day(text, now);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, g_date_time_get_timezone(now));
	uint64_t now_ns = (uint64_t)g_get_real_time() * 1000, ago_ns = 0;

	if (time && g_date_time_to_unix(time) > 0 &&
	    g_date_time_to_unix(time) < (int64_t)(INT64_MAX / BILLION))
		*ret_ns = (uint64_t)g_date_time_to_unix(time) * BILLION +
			  (uint64_t)g_date_time_get_microsecond(time) * 1000;
	else if (*text && g_ascii_isalpha(text[strlen(text) - 1]) &&
		 !error_discard(flag_set_seconds(NULL, text + (*text == '-'), &ago_ns)))
		*ret_ns = now_ns - MIN(ago_ns, now_ns - 1);
	else
		return error_new(
			"\"%s\" is not a time such as '2026-01-31 23:59', 2026-01-31T23:59:00Z, 14:00 or 2h",
			text);
	return NULL;
}
