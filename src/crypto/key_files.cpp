// SubjectPublicKeyInfo and PKCS#8: RFC 3279, 5480, 5915, 5958, 8017 and 8410, and PKCS#3.
#include <openssl/obj_mac.h>

#include "crypto/der.hpp"
#include "crypto/keys.hpp"

namespace qhsm {
namespace {

using der::Element;
using der::integer;
using der::Reader;
using der::sequence;
using der::Tag;

constexpr std::uint8_t kVersion1[] = {1};

Element oid(int nid) { return {Tag::oid, {der::oid_of(nid)}}; }

Element algorithm_of(const PublicKey& key) {
  switch (key.type) {
    case KeyType::rsa:
      return sequence({oid(NID_rsaEncryption), Element(Tag::null, {})});
    case KeyType::dsa:
      return sequence(
          {oid(NID_dsa), sequence({integer(key.modulus), integer(key.order), integer(key.base)})});
    case KeyType::dh:
      return sequence(
          {oid(NID_dhKeyAgreement), sequence({integer(key.modulus), integer(key.base)})});
    case KeyType::ec:
      return sequence({oid(NID_X9_62_id_ecPublicKey), to_ec_params(key.curve)});
    default:
      return sequence({to_ec_params(key.curve)});
  }
}

// Gives the type and the domain.
PublicKey read_algorithm(Reader in) {
  const ByteView name = in.read(Tag::oid);
  const auto is = [&](int nid) { return same_bytes(name, der::oid_of(nid)); };
  if (is(NID_rsaEncryption) || is(NID_rsassaPss)) return {.type = KeyType::rsa};
  if (is(NID_X9_62_id_ecPublicKey)) return {KeyType::ec, from_ec_params(in.rest())};
  if (is(NID_dsa) || is(NID_dhKeyAgreement) || is(NID_dhpublicnumber)) {
    PublicKey key{.type = is(NID_dsa) ? KeyType::dsa : KeyType::dh};
    Reader group = in.enter();
    key.modulus = to_bytes(group.integer());
    if (key.type == KeyType::dsa) key.order = to_bytes(group.integer());
    key.base = to_bytes(group.integer());
    return key;
  }
  for (const CurveInfo& info : all_curves()) {
    if (info.type != KeyType::ec && is(info.nid)) return {info.type, info.curve};
  }
  fail(CKR_DATA_INVALID, "the key is not for RSA, DSA, DH, EC, EdDSA, X25519 or X448");
}

Element private_part_of(const KeyPair& pair) {
  const PublicKey& key = pair.public_key;
  const ByteView secret = pair.secret.expose();
  switch (key.type) {
    case KeyType::rsa:
      return sequence({integer({}), integer(key.modulus), integer(key.exponent), integer(secret),
                       integer(pair.p.expose()), integer(pair.q.expose()),
                       integer(pair.dp.expose()), integer(pair.dq.expose()),
                       integer(pair.qinv.expose())});
    case KeyType::dsa:
    case KeyType::dh:
      return integer(secret);
    case KeyType::ec:
      return sequence({integer(kVersion1), der::octet_string(secret),
                       Element(Tag::field1, {der::bit_string(key.value)})});
    default:
      return der::octet_string(secret);
  }
}

void read_rsa(Reader in, KeyPair& pair) {
  require(in.integer().empty(), CKR_DATA_INVALID, "RSA keys of over two primes are not supported");
  pair.public_key.modulus = to_bytes(in.integer());
  pair.public_key.exponent = to_bytes(in.integer());
  for (SecretBytes* part : {&pair.secret, &pair.p, &pair.q, &pair.dp, &pair.dq, &pair.qinv}) {
    *part = SecretBytes(in.integer());
  }
  in.finish();
}

void read_ec(Reader in, KeyPair& pair) {
  require(same_bytes(in.integer(), kVersion1), CKR_DATA_INVALID, "unknown version of EC key");
  pair.secret = SecretBytes(in.read(Tag::octet_string));
  if (in.at(Tag::field0)) {
    require(from_ec_params(in.read(Tag::field0)) == pair.public_key.curve, CKR_DATA_INVALID,
            "the key names two different curves");
  }
  if (in.at(Tag::field1)) pair.public_key.value = to_bytes(in.enter(Tag::field1).bit_string());
  in.finish();
}

// Whatever is wrong with the key, it came as data.
auto as_data(auto read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.rv() == CKR_CURVE_NOT_SUPPORTED || error.rv() == CKR_FUNCTION_FAILED) throw;
    throw Error(CKR_DATA_INVALID, error.what());
  }
}

}  // namespace

Bytes to_spki(const PublicKey& key) {
  Bytes value = key.value;
  if (key.type == KeyType::rsa) {
    value = to_bytes(sequence({integer(key.modulus), integer(key.exponent)}));
  } else if (key.curve == Curve::none) {
    value = to_bytes(integer(key.value));
  }
  return to_bytes(sequence({algorithm_of(key), der::bit_string(value)}));
}

PublicKey from_spki(ByteView der) {
  return as_data([&] {
    Reader file(der);
    Reader in = file.enter();
    file.finish();
    PublicKey key = read_algorithm(in.enter());
    Reader value(in.bit_string());
    in.finish();
    if (key.type == KeyType::rsa) {
      Reader numbers = value.enter();
      key.modulus = to_bytes(numbers.integer());
      key.exponent = to_bytes(numbers.integer());
      numbers.finish();
    } else {
      key.value = to_bytes(key.curve == Curve::none ? value.integer() : value.rest());
    }
    return checked_public_key(std::move(key));
  });
}

SecretBytes to_pkcs8(const KeyPair& pair) {
  return sequence(
             {integer({}), algorithm_of(pair.public_key), der::octet_string(private_part_of(pair))})
      .take();
}

KeyPair from_pkcs8(ByteView der) {
  return as_data([&] {
    Reader file(der);
    Reader in = file.enter();
    require(file.rest().size() < 16 && without_leading_zeros(file.rest()).empty(), CKR_DATA_INVALID,
            "the key is followed by other data");
    require(bit_length(in.integer()) <= 1, CKR_DATA_INVALID, "unknown version of PKCS#8");
    KeyPair pair{.public_key = read_algorithm(in.enter())};
    Reader value = in.enter(Tag::octet_string);  // Attributes may follow; none concerns us.
    switch (pair.public_key.type) {
      case KeyType::rsa:
        read_rsa(value.enter(), pair);
        break;
      case KeyType::ec:
        read_ec(value.enter(), pair);
        break;
      case KeyType::dsa:
      case KeyType::dh:
        pair.secret = SecretBytes(value.integer());
        break;
      default:
        pair.secret = SecretBytes(value.read(Tag::octet_string));
    }
    value.finish();
    return checked_key_pair(std::move(pair));
  });
}

}  // namespace qhsm
