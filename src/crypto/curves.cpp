// The table of curves, and how PKCS#11 names them and their points.
#include <openssl/objects.h>

#include <algorithm>

#include "crypto/der.hpp"
#include "crypto/keys.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {
namespace {

using der::Tag;

constexpr CurveInfo kCurves[] = {
    {Curve::p256, KeyType::ec, "p256", NID_X9_62_prime256v1, 256, 32},
    {Curve::p384, KeyType::ec, "p384", NID_secp384r1, 384, 48},
    {Curve::p521, KeyType::ec, "p521", NID_secp521r1, 521, 66},
    {Curve::ed25519, KeyType::edwards, "ed25519", NID_ED25519, 255, 32},
    {Curve::ed448, KeyType::edwards, "ed448", NID_ED448, 448, 57},
    {Curve::x25519, KeyType::montgomery, "x25519", NID_X25519, 255, 32},
    {Curve::x448, KeyType::montgomery, "x448", NID_X448, 448, 56},
    {Curve::secp256k1, KeyType::ec, "secp256k1", NID_secp256k1, 256, 32},
    {Curve::p224, KeyType::ec, "p224", NID_secp224r1, 224, 28},
    {Curve::p192, KeyType::ec, "p192", NID_X9_62_prime192v1, 192, 24},
    {Curve::brainpool224, KeyType::ec, "brainpool224", NID_brainpoolP224r1, 224, 28},
    {Curve::brainpool256, KeyType::ec, "brainpool256", NID_brainpoolP256r1, 256, 32},
    {Curve::brainpool320, KeyType::ec, "brainpool320", NID_brainpoolP320r1, 320, 40},
    {Curve::brainpool384, KeyType::ec, "brainpool384", NID_brainpoolP384r1, 384, 48},
    {Curve::brainpool512, KeyType::ec, "brainpool512", NID_brainpoolP512r1, 512, 64},
};

// The names that PKCS#11 gives beside the object identifiers.
constexpr std::pair<std::string_view, Curve> kPrintableNames[] = {
    {"edwards25519", Curve::ed25519},
    {"edwards448", Curve::ed448},
    {"curve25519", Curve::x25519},
    {"curve448", Curve::x448},
};

const CurveInfo& find_curve(auto matches) {
  const auto* row = std::ranges::find_if(kCurves, matches);
  require(row != std::end(kCurves), CKR_CURVE_NOT_SUPPORTED, "the curve is not supported");
  return *row;
}

Curve from_name(std::string_view name) {
  for (const auto& [known, curve] : kPrintableNames) {
    if (name == known) return curve;
  }
  return find_curve([&](const CurveInfo& row) { return name == OBJ_nid2sn(row.nid); }).curve;
}

Curve from_explicit(ByteView der) {
  const ErrorMark mark;
  const std::uint8_t* start = der.data();
  const Owned<EC_GROUP, EC_GROUP_free> group(d2i_ECPKParameters(nullptr, &start, std::ssize(der)));
  require(group != nullptr, CKR_DOMAIN_PARAMS_INVALID, "the curve's parameters are invalid");
  const int nid = EC_GROUP_check_named_curve(group.get(), 0, new_bignum_context().get());
  return find_curve([&](const CurveInfo& row) { return row.nid == nid; }).curve;
}

}  // namespace

std::span<const CurveInfo> all_curves() { return kCurves; }

const CurveInfo& curve_info(Curve curve) {
  return find_curve([&](const CurveInfo& row) { return row.curve == curve; });
}

Bytes to_ec_params(Curve curve) {
  return to_bytes(der::Element(Tag::oid, {der::oid_of(curve_info(curve).nid)}));
}

Curve from_ec_params(ByteView der) {
  der::Reader in(der);
  const Tag tag = in.at(Tag::oid)        ? Tag::oid
                  : in.at(Tag::sequence) ? Tag::sequence
                                         : Tag::printable_string;
  ByteView content;
  try {
    content = in.read(tag);
    in.finish();
  } catch (const Error&) {
    fail(CKR_DOMAIN_PARAMS_INVALID, "the curve is not given as an OID, a name or parameters");
  }
  if (tag == Tag::sequence) return from_explicit(der);
  if (tag == Tag::printable_string) return from_name(text_of(content));
  return find_curve([&](const CurveInfo& row) { return same_bytes(content, der::oid_of(row.nid)); })
      .curve;
}

Bytes to_ec_point(const PublicKey& key) { return to_bytes(der::octet_string(key.value)); }

Bytes from_ec_point(Curve curve, ByteView encoded) {
  const CurveInfo& info = curve_info(curve);
  const bool is_raw = info.type == KeyType::ec
                          ? encoded.size() == 1 + 2 * info.size || encoded.size() == 1 + info.size
                          : encoded.size() == info.size;
  if (is_raw) return to_bytes(encoded);
  try {
    der::Reader in(encoded);
    const ByteView point = in.at(Tag::bit_string) ? in.bit_string() : in.read(Tag::octet_string);
    in.finish();
    return to_bytes(point);
  } catch (const Error&) {
    fail(CKR_ATTRIBUTE_VALUE_INVALID, "the point is neither raw nor a DER string");
  }
}

}  // namespace qhsm
