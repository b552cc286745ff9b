/* Where CoreCLR keeps what is read of it, in bytes. What no version has moved is not here. */
#pragma once

#include <stdint.h>

struct dotnet_layout {
	uint16_t version; /* the major one */

	uint16_t module_assembly, assembly_image, image_layout;
	uint16_t module_emitted; /* the metadata that Reflection.Emit has made */
	uint16_t module_precompiled;
	uint16_t precompiled_entry_points, hash_buckets;
	uint16_t dynamic_name;

	uint64_t table_vaddr; /* of the addresses that it leaves for debuggers */
	uint64_t descriptor_vaddr; /* from version 9; or 0 */
};
