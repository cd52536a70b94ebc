// Ed448 and X448, through OpenSSL: Nettle's leave their secrets in freed memory. No ENGINE takes
// over these two. All sizes have been checked.
#pragma once

#include "crypto/keys.hpp"

namespace qhsm {

Bytes curve448_public_value(Curve curve, ByteView secret);
// With an empty context and no prehash.
void ed448_sign(ByteView secret, ByteView value, ByteView message, MutableBytes signature);
bool ed448_verify(ByteView value, ByteView message, ByteView signature);
// False if the peer has small order.
bool x448(ByteView secret, ByteView value, ByteView peer, MutableBytes shared);

}  // namespace qhsm
