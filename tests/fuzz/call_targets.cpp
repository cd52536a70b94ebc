// What a caller passes to the entry points: templates and mechanism parameters. Pointers are always
// valid for their lengths, in buffers of exactly that size, so that any overrun shows.
#include <climits>
#include <list>

#include "fuzz/targets.hpp"
#include "registry.hpp"
#include "support/temp_dir.hpp"
#include "token/directory.hpp"

namespace qhsm::fuzz {
namespace {

// The input is a series of CBOR numbers and byte strings.
class Input {
 public:
  explicit Input(ByteView bytes) : in_(bytes) {}
  CK_ULONG number() { return in_.uint(); }
  Bytes& buffer() { return buffers_.emplace_back(to_bytes(in_.bytes())); }

 private:
  CborReader in_;
  std::list<Bytes> buffers_;
};

CK_ATTRIBUTE attribute(CK_ATTRIBUTE_TYPE type, const auto& value) {
  return {type, const_cast<void*>(static_cast<const void*>(&value)), sizeof value};
}

// Logged in, with one key of each kind that may do everything.
struct Fixture {
  Fixture() {
    setenv("QHSM_HOME", home.path().c_str(), 1);
    setenv("QHSM_LOG", "/dev/null", 1);
    Bytes pin{'1', '2', '3', '4'};
    TokenDirectory(registered_backends())
        .create(
            {.label = "fuzz", .so_pin = pin, .user_pin = pin, .settings = {.pin_cost = {1, 1}}});
    invariant(C_Initialize(nullptr) == CKR_OK &&
              C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &owner) == CKR_OK &&
              C_Login(owner, CKU_USER, pin.data(), pin.size()) == CKR_OK);
    const CK_BBOOL yes = CK_TRUE;
    CK_ULONG size = 0;
    const CK_ULONG bits = 1024;
    const auto with = [&](std::vector<CK_ATTRIBUTE> list,
                          std::initializer_list<CK_ATTRIBUTE_TYPE> flags) {
      for (const CK_ATTRIBUTE_TYPE flag : flags) list.push_back(attribute(flag, yes));
      return list;
    };
    auto secret =
        with({attribute(CKA_VALUE_LEN, size)}, {CKA_ENCRYPT, CKA_DECRYPT, CKA_SIGN, CKA_VERIFY,
                                                CKA_WRAP, CKA_UNWRAP, CKA_DERIVE, CKA_EXTRACTABLE});
    for (const CK_MECHANISM_TYPE type :
         {CKM_AES_KEY_GEN, CKM_GENERIC_SECRET_KEY_GEN, CKM_CHACHA20_KEY_GEN, CKM_DES3_KEY_GEN}) {
      size = type == CKM_DES3_KEY_GEN ? 24 : 32;
      CK_MECHANISM how{type};
      invariant(C_GenerateKey(owner, &how, secret.data(), secret.size(), &keys.emplace_back()) ==
                CKR_OK);
    }
    Bytes p256 = to_ec_params(Curve::p256);
    Bytes ed25519 = to_ec_params(Curve::ed25519);
    const std::pair<CK_MECHANISM_TYPE, CK_ATTRIBUTE> pairs[] = {
        {CKM_RSA_PKCS_KEY_PAIR_GEN, attribute(CKA_MODULUS_BITS, bits)},
        {CKM_EC_KEY_PAIR_GEN, {CKA_EC_PARAMS, p256.data(), p256.size()}},
        {CKM_EC_EDWARDS_KEY_PAIR_GEN, {CKA_EC_PARAMS, ed25519.data(), ed25519.size()}}};
    for (const auto& [type, shape] : pairs) {
      CK_MECHANISM how{type};
      auto public_key = with({shape}, {CKA_ENCRYPT, CKA_VERIFY, CKA_WRAP});
      auto private_key = with({}, {CKA_DECRYPT, CKA_SIGN, CKA_UNWRAP, CKA_DERIVE});
      keys.resize(keys.size() + 2);
      invariant(C_GenerateKeyPair(owner, &how, public_key.data(), public_key.size(),
                                  private_key.data(), private_key.size(), &keys.end()[-2],
                                  &keys.back()) == CKR_OK);
    }
  }

  test::TempDir home;
  CK_SESSION_HANDLE owner = 0;
  std::vector<CK_OBJECT_HANDLE> keys;
};

const Fixture& fixture() {
  static const Fixture made;
  return made;
}

struct Session {
  Session() {
    fixture();
    invariant(C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &handle) == CKR_OK);
  }
  ~Session() { C_CloseSession(handle); }
  CK_SESSION_HANDLE handle = 0;
};

// CKR_GENERAL_ERROR would be an exception that the module did not mean to throw.
bool succeeds(CK_RV rv) {
  invariant(rv != CKR_GENERAL_ERROR);
  return rv == CKR_OK;
}

std::vector<CK_ATTRIBUTE> template_from(Input& in, std::list<std::vector<CK_ATTRIBUTE>>& nested,
                                        int depth = 0) {
  std::vector<CK_ATTRIBUTE> list(in.number() % 24);
  for (CK_ATTRIBUTE& one : list) {
    one.type = in.number();
    if ((one.type & CKF_ARRAY_ATTRIBUTE) != 0 && one.type != CKA_ALLOWED_MECHANISMS && depth < 3) {
      auto& inner = nested.emplace_back(template_from(in, nested, depth + 1));
      one = {one.type, inner.data(), inner.size() * sizeof one};
    } else {
      Bytes& value = in.buffer();
      one = {one.type, value.data(), value.size()};
    }
  }
  return list;
}

void use_templates(ByteView input) {
  const Session session;
  Input in(input);
  std::list<std::vector<CK_ATTRIBUTE>> nested;
  auto first = template_from(in, nested);
  auto second = template_from(in, nested);
  CK_OBJECT_HANDLE object = 0;
  CK_OBJECT_HANDLE copy = 0;
  succeeds(C_FindObjectsInit(session.handle, second.data(), second.size()));
  require(succeeds(C_CreateObject(session.handle, first.data(), first.size(), &object)),
          CKR_DATA_INVALID, "refused");
  succeeds(C_CopyObject(session.handle, object, second.data(), second.size(), &copy));
  succeeds(C_SetAttributeValue(session.handle, object, second.data(), second.size()));
  succeeds(C_GetAttributeValue(session.handle, object, first.data(), first.size()));
}

std::vector<Bytes> templates() {
  const auto word = [](CK_ULONG number) {
    return to_bytes({reinterpret_cast<std::uint8_t*>(&number), sizeof number});
  };
  using Fields = std::vector<std::pair<CK_ATTRIBUTE_TYPE, Bytes>>;
  const auto key = [&](CK_OBJECT_CLASS object_class, CK_KEY_TYPE type, Fields more) {
    more.insert(more.end(), {{CKA_CLASS, word(object_class)}, {CKA_KEY_TYPE, word(type)}});
    return more;
  };
  const Bytes p256 = to_ec_params(Curve::p256);
  const Fields objects[] = {
      {{CKA_CLASS, word(CKO_DATA)}, {CKA_VALUE, {1}}},
      {{CKA_CLASS, word(CKO_CERTIFICATE)},
       {CKA_CERTIFICATE_TYPE, word(CKC_X_509)},
       {CKA_SUBJECT, {}},
       {CKA_VALUE, {1}}},
      key(CKO_SECRET_KEY, CKK_AES,
          {{CKA_VALUE, Bytes(16)}, {CKA_EXTRACTABLE, {1}}, {CKA_SENSITIVE, {0}}}),
      key(CKO_PRIVATE_KEY, CKK_EC, {{CKA_EC_PARAMS, p256}, {CKA_VALUE, {5}}}),
      key(CKO_PUBLIC_KEY, CKK_RSA,
          {{CKA_MODULUS, Bytes(128, 0xfb)}, {CKA_PUBLIC_EXPONENT, {1, 0, 1}}}),
  };
  std::vector<Bytes> seeds;
  for (const Fields& fields : objects) {
    CborWriter out;
    out.uint(fields.size());
    for (const auto& [type, value] : fields) out.uint(type).bytes(value);
    // The second template: a label, and a nested template of one flag.
    out.uint(2).uint(CKA_LABEL).bytes(Bytes{'a'});
    out.uint(CKA_WRAP_TEMPLATE).uint(1).uint(CKA_SIGN).bytes(Bytes{1});
    seeds.push_back(out.to_bytes());
  }
  return seeds;
}

// A parameter block with pointers in it. Any other parameter is plain bytes.
struct Block {
  // Field by field: n a number, p a pointer then its length, l a length then its pointer, o a
  // pointer to an OAEP block.
  std::string_view layout;
  // For a seed, a number or a length for each field.
  std::vector<CK_ULONG> sample;
};

Block block_of(CK_MECHANISM_TYPE type) {
  switch (type) {
    case CKM_RSA_PKCS_OAEP:
      return {"nnnp", {CKM_SHA_1, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED, 5}};
    case CKM_RSA_AES_KEY_WRAP:
      return {"no", {128, 0}};
    case CKM_AES_GCM:
      return {"pnpn", {12, 96, 5, 128}};
    case CKM_AES_CCM:
      return {"nppn", {32, 12, 5, 16}};
    case CKM_CHACHA20_POLY1305:
      return {"pp", {12, 5}};
    case CKM_EDDSA:
      return {"nl", {CK_FALSE, 5}};
    case CKM_ECDH1_DERIVE:
    case CKM_ECDH1_COFACTOR_DERIVE:
      return {"nll", {CKD_SHA256_KDF, 5, 33}};
    case CKM_HKDF_DERIVE:  // Its first word holds two flags.
      return {"nnnpnp", {ULONG_MAX, CKM_SHA256, CKF_HKDF_SALT_DATA, 5, 0, 5}};
    case CKM_AES_CBC_ENCRYPT_DATA:
      return {"nnp", {0, 0, 32}};
    case CKM_DES3_CBC_ENCRYPT_DATA:
      return {"np", {0, 32}};
    case CKM_AES_ECB_ENCRYPT_DATA:
    case CKM_DES3_ECB_ENCRYPT_DATA:
    case CKM_XOR_BASE_AND_DATA:
    case CKM_CONCATENATE_BASE_AND_DATA:
    case CKM_CONCATENATE_DATA_AND_BASE:
      return {"p", {32}};
    default:
      return {};
  }
}

void write_sample(CborWriter& out, const Block& block) {
  for (std::size_t i = 0; i < block.layout.size(); ++i) {
    if (block.layout[i] == 'n') {
      out.uint(block.sample[i]);
    } else if (block.layout[i] == 'o') {
      write_sample(out, block_of(CKM_RSA_PKCS_OAEP));
    } else {
      out.bytes(Bytes(block.sample[i], 2));  // 33 such bytes are a compressed P-256 point.
    }
  }
}

std::vector<CK_ULONG> block_from(Input& in, std::string_view layout, std::vector<CK_ULONG>& oaep) {
  std::vector<CK_ULONG> words;
  for (const char field : layout) {
    if (field == 'n') {
      words.push_back(in.number());
    } else if (field == 'o') {
      oaep = block_from(in, block_of(CKM_RSA_PKCS_OAEP).layout, oaep);
      words.push_back(reinterpret_cast<CK_ULONG>(oaep.data()));
    } else {
      Bytes& value = in.buffer();
      words.insert(words.end(), {reinterpret_cast<CK_ULONG>(value.data()), value.size()});
      if (field == 'l') std::swap(words.end()[-2], words.back());
    }
  }
  return words;
}

void use_parameters(ByteView input) {
  const Session session;
  const CK_SESSION_HANDLE s = session.handle;
  Input in(input);
  CK_MECHANISM how{in.number()};
  std::vector<CK_ULONG> oaep;
  std::vector<CK_ULONG> block = block_from(in, block_of(how.mechanism).layout, oaep);
  Bytes& flat = in.buffer();
  how = block.empty() ? CK_MECHANISM{how.mechanism, flat.data(), flat.size()}
                      : CK_MECHANISM{how.mechanism, block.data(), block.size() * sizeof(CK_ULONG)};
  Bytes& data = in.buffer();
  Bytes out(in.number() % 512 + 1);
  CK_ULONG size = 0;
  const auto room = [&] { return &(size = out.size()); };
  const CK_OBJECT_CLASS secret = CKO_SECRET_KEY;
  const CK_KEY_TYPE generic = CKK_GENERIC_SECRET;
  const CK_ULONG length = in.number();
  CK_ATTRIBUTE wanted[] = {attribute(CKA_CLASS, secret), attribute(CKA_KEY_TYPE, generic),
                           attribute(CKA_VALUE_LEN, length)};
  const CK_OBJECT_HANDLE key = fixture().keys[in.number() % fixture().keys.size()];
  CK_OBJECT_HANDLE made = 0;

  if (succeeds(C_SignInit(s, &how, key))) {
    succeeds(C_Sign(s, data.data(), data.size(), out.data(), room()));
  }
  if (succeeds(C_VerifyInit(s, &how, key))) {
    succeeds(C_Verify(s, data.data(), data.size(), out.data(), out.size()));
  }
  if (succeeds(C_EncryptInit(s, &how, key))) {
    succeeds(C_Encrypt(s, data.data(), data.size(), out.data(), room()));
  }
  if (succeeds(C_DecryptInit(s, &how, key))) {
    succeeds(C_DecryptUpdate(s, data.data(), data.size(), out.data(), room()));
    succeeds(C_DecryptFinal(s, out.data(), room()));
  }
  succeeds(C_WrapKey(s, &how, key, fixture().keys[0], out.data(), room()));
  succeeds(C_UnwrapKey(s, &how, key, data.data(), data.size(), wanted, length == 0 ? 2 : 3, &made));
  succeeds(C_DeriveKey(s, &how, key, wanted, 3, &made));
}

std::vector<Bytes> parameters() {
  fixture();
  std::vector<CK_MECHANISM_TYPE> types(512);
  CK_ULONG count = types.size();
  invariant(C_GetMechanismList(0, types.data(), &count) == CKR_OK);
  std::vector<Bytes> seeds;
  for (const CK_MECHANISM_TYPE type : std::span(types).first(count)) {
    for (CK_ULONG key = 0; key < fixture().keys.size(); ++key) {
      CborWriter out;
      out.uint(type);
      write_sample(out, block_of(type));
      out.bytes(Bytes(key % 2 * 16)).bytes(Bytes(32, 1));  // A plain parameter, and the data.
      out.uint(255).uint(16).uint(key);  // The room for output, a new key's length, and the key.
      seeds.push_back(out.to_bytes());
    }
  }
  return seeds;
}

}  // namespace

const Target kTemplates{use_templates, templates};
const Target kParameters{use_parameters, parameters};

}  // namespace qhsm::fuzz
