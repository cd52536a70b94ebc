// The PKCS#11 types and constants. Include this, never the system's header.
#pragma once

#include <p11-kit/pkcs11.h>

// p11-kit leaves these renaming macros defined; they would rewrite our own identifiers.
#undef aad_len
#undef aad_ptr
#undef counter_bits
#undef data_params
#undef hash_alg
#undef iv_bits
#undef iv_len
#undef iv_ptr
#undef public_data
#undef public_data_len
#undef s_len
#undef shared_data
#undef shared_data_len
#undef source_data
#undef source_data_len
#undef string_data
#undef string_data_len
#undef tag_bits

#include "base/pkcs11_v3.hpp"
