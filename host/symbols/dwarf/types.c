#include "host/symbols/dwarf/types.h"

#include <dwarf.h>
#include <glib.h>

static bool find_child(Dwarf_Die *parent, const char *name, Dwarf_Die *ret)
{
	for (int last = dwarf_child(parent, ret); !last; last = dwarf_siblingof(ret, ret)) {
		if (!g_strcmp0(dwarf_diename(ret), name))
			return true;
	}
	return false;
}

/* @name may be NULL for any. */
static bool find_type(Dwarf *dwarf, int tag, const char *name, const char *child, Dwarf_Die *ret)
{
	Dwarf_Die unit_die;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &unit_die, NULL);) {
		for (int last = dwarf_child(&unit_die, ret); !last; last = dwarf_siblingof(ret, ret)) {
			if (dwarf_tag(ret) == tag && (!name || !g_strcmp0(dwarf_diename(ret), name)) &&
			    find_child(ret, child, &(Dwarf_Die){ 0 }))
				return true;
		}
	}
	return false;
}

static uint64_t number_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }), &value) ? UINT64_MAX
											    : value;
}

bool types_find_members(Dwarf *dwarf, const char *structure, const char *const *names,
			struct type_member *ret)
{
	Dwarf_Die found, member, type;

	if (!find_type(dwarf, DW_TAG_structure_type, structure, *names, &found))
		return false;
	for (Dwarf_Word size; *names; names++, ret++) {
		bool has_it =
			find_child(&found, *names, &member) &&
			dwarf_formref_die(dwarf_attr(&member, DW_AT_type, &(Dwarf_Attribute){ 0 }), &type) &&
			!dwarf_aggregate_size(&type, &size);
		*ret = has_it ? (struct type_member){ number_of(&member, DW_AT_data_member_location), size }
			      : (struct type_member){ 0 };
	}
	return true;
}

bool types_find_constants(Dwarf *dwarf, const char *const *names, uint64_t *ret)
{
	Dwarf_Die found, constant;

	if (!find_type(dwarf, DW_TAG_enumeration_type, NULL, *names, &found))
		return false;
	for (; *names; names++)
		*ret++ = find_child(&found, *names, &constant) ? number_of(&constant, DW_AT_const_value)
							       : UINT64_MAX;
	return true;
}
