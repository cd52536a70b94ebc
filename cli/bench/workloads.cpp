#include "bench/workloads.hpp"

#include <cstring>

#include "crypto/keys.hpp"

namespace qhsm::cli::bench {
namespace {

// RSA with `bits`, or a curve.
struct Shape {
  const char* name;
  CK_ULONG bits;
  Curve curve = Curve::none;

  CK_MECHANISM_TYPE by_type(CK_MECHANISM_TYPE rsa, CK_MECHANISM_TYPE ec,
                            CK_MECHANISM_TYPE ed) const {
    if (curve == Curve::none) return rsa;
    return curve == Curve::ed25519 ? ed : ec;
  }
  CK_MECHANISM signing() const { return {by_type(CKM_RSA_PKCS, CKM_ECDSA, CKM_EDDSA)}; }
};

constexpr Shape kRsa2048{"rsa2048", 2048};
constexpr Shape kP256{"p256", 0, Curve::p256};
constexpr Shape kShapes[] = {
    {"rsa1024", 1024},
    kRsa2048,
    {"rsa2560", 2560},
    {"rsa3072", 3072},
    {"rsa4096", 4096},
    kP256,
    {"p384", 0, Curve::p384},
    {"p521", 0, Curve::p521},
    {"ed25519", 0, Curve::ed25519},
};

struct Pair {
  CK_OBJECT_HANDLE public_key = 0;
  CK_OBJECT_HANDLE private_key = 0;
};

Template labelled(bool stored, std::string_view label = kScratchLabel) {
  return Template().flag(CKA_TOKEN, stored).bytes(CKA_LABEL, bytes_of(label));
}

Pair generated(Subject& p11, CK_SESSION_HANDLE session, CK_MECHANISM how, Template& public_key,
               Template& private_key) {
  Pair pair;
  must(p11->C_GenerateKeyPair(session, &how, public_key.data(), public_key.size(),
                              private_key.data(), private_key.size(), &pair.public_key,
                              &pair.private_key),
       "C_GenerateKeyPair");
  return pair;
}

Pair new_pair(Subject& p11, CK_SESSION_HANDLE session, const Shape& shape, bool stored = true) {
  Template public_key = labelled(stored).flag(CKA_VERIFY);
  Template private_key = labelled(stored).flag(CKA_SIGN).flag(CKA_PRIVATE).flag(CKA_SENSITIVE);
  if (shape.curve == Curve::none) {
    public_key.number(CKA_MODULUS_BITS, shape.bits).bytes(CKA_PUBLIC_EXPONENT, Bytes{1, 0, 1});
    public_key.flag(CKA_ENCRYPT);
    private_key.flag(CKA_DECRYPT);
  } else {
    public_key.bytes(CKA_EC_PARAMS, to_ec_params(shape.curve));
    private_key.flag(CKA_DERIVE, shape.curve != Curve::ed25519);
  }
  CK_MECHANISM how{
      shape.by_type(CKM_RSA_PKCS_KEY_PAIR_GEN, CKM_EC_KEY_PAIR_GEN, CKM_EC_EDWARDS_KEY_PAIR_GEN)};
  return generated(p11, session, how, public_key, private_key);
}

Template secret(Template key, CK_KEY_TYPE type) {
  return key.number(CKA_CLASS, CKO_SECRET_KEY).number(CKA_KEY_TYPE, type).flag(CKA_PRIVATE);
}

CK_OBJECT_HANDLE new_secret(Subject& p11, CK_SESSION_HANDLE session, CK_KEY_TYPE type,
                            Template uses) {
  Template key = secret(std::move(uses), type).number(CKA_VALUE_LEN, 32);
  CK_MECHANISM how{type == CKK_AES ? CKM_AES_KEY_GEN : CKM_GENERIC_SECRET_KEY_GEN};
  CK_OBJECT_HANDLE handle = 0;
  must(p11->C_GenerateKey(session, &how, key.data(), key.size(), &handle), "C_GenerateKey");
  return handle;
}

void store_key(Subject& p11, CK_SESSION_HANDLE session, std::string_view label, CK_ULONG id) {
  Template key =
      secret(labelled(true, label), CKK_AES).number(CKA_ID, id).bytes(CKA_VALUE, Bytes(32, 7));
  CK_OBJECT_HANDLE handle = 0;
  must(p11->C_CreateObject(session, key.data(), key.size(), &handle), "C_CreateObject");
}

void store_private_key(Subject& p11, CK_ULONG id) {
  Template public_key = Template().bytes(CKA_EC_PARAMS, to_ec_params(Curve::p256));
  Template private_key = labelled(true, kFillerLabel).number(CKA_ID, id).flag(CKA_SIGN);
  CK_MECHANISM how{CKM_EC_KEY_PAIR_GEN};
  const Pair pair = generated(p11, p11.session(), how, public_key, private_key);
  must(p11->C_DestroyObject(p11.session(), pair.public_key), "C_DestroyObject");
}

CK_BYTE* new_message(Worker& worker) {
  std::memcpy(worker.input.data(), &worker.serial, sizeof worker.serial);
  return worker.input.data();
}

// Init, then the one-part call. The result is in the worker's output.
ByteView once(Worker& worker, CK_C_SignInit init, CK_C_Sign call, CK_MECHANISM how,
              CK_OBJECT_HANDLE key, ByteView input) {
  CK_ULONG size = worker.output.size();
  must(init(worker.session, &how, key), "the Init call");
  must(call(worker.session, const_cast<CK_BYTE*>(input.data()), input.size(), worker.output.data(),
            &size),
       "the operation");
  return {worker.output.data(), size};
}

Step sign(Subject& p11, CK_MECHANISM how, CK_OBJECT_HANDLE key, std::size_t size) {
  return [=, &p11](Worker& worker) {
    once(worker, p11->C_SignInit, p11->C_Sign, how, key, {new_message(worker), size});
  };
}

Step verify(Subject& p11, const Shape& shape) {
  const Pair pair = new_pair(p11, p11.session(), shape);
  Worker signer{p11.session()};
  const Bytes message(32, 1);
  const Bytes signature = to_bytes(
      once(signer, p11->C_SignInit, p11->C_Sign, shape.signing(), pair.private_key, message));
  return [=, &p11](Worker& worker) {
    CK_MECHANISM how = shape.signing();
    must(p11->C_VerifyInit(worker.session, &how, pair.public_key), "C_VerifyInit");
    must(p11->C_Verify(worker.session, const_cast<CK_BYTE*>(message.data()), message.size(),
                       const_cast<CK_BYTE*>(signature.data()), signature.size()),
         "C_Verify");
  };
}

Step decrypt(Subject& p11) {
  static CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA_1, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED};
  const CK_MECHANISM how{CKM_RSA_PKCS_OAEP, &oaep, sizeof oaep};
  const Pair pair = new_pair(p11, p11.session(), kRsa2048);
  Worker sender{p11.session()};
  std::vector<Bytes> sealed(64);
  for (Bytes& one : sealed) {
    one =
        to_bytes(once(sender, p11->C_EncryptInit, p11->C_Encrypt, how, pair.public_key, Bytes(32)));
  }
  return [=, &p11](Worker& worker) {
    once(worker, p11->C_DecryptInit, p11->C_Decrypt, how, pair.private_key,
         sealed[worker.serial % sealed.size()]);
  };
}

Step derive(Subject& p11, const Shape& shape) {
  const Pair pair = new_pair(p11, p11.session(), shape);
  const Bytes peer = generate_key_pair({{KeyType::ec, shape.curve}}).public_key.value;
  return [=, &p11](Worker& worker) {
    CK_ECDH1_DERIVE_PARAMS ecdh{CKD_NULL, 0, nullptr, peer.size(),
                                const_cast<CK_BYTE*>(peer.data())};
    CK_MECHANISM how{CKM_ECDH1_DERIVE, &ecdh, sizeof ecdh};
    Template key = secret({}, CKK_GENERIC_SECRET).number(CKA_VALUE_LEN, 32);
    CK_OBJECT_HANDLE derived = 0;
    must(p11->C_DeriveKey(worker.session, &how, pair.private_key, key.data(), key.size(), &derived),
         "C_DeriveKey");
    must(p11->C_DestroyObject(worker.session, derived), "C_DestroyObject");
  };
}

Step encrypt(Subject& p11, CK_MECHANISM_TYPE type, std::size_t size) {
  const CK_OBJECT_HANDLE key =
      new_secret(p11, p11.session(), CKK_AES, labelled(true).flag(CKA_ENCRYPT));
  return [=, &p11](Worker& worker) {
    CK_BYTE* message = new_message(worker);  // Its start is the IV too.
    CK_GCM_PARAMS gcm{message, 12, 96, nullptr, 0, 128};
    const CK_MECHANISM how = type == CKM_AES_GCM ? CK_MECHANISM{type, &gcm, sizeof gcm}
                                                 : CK_MECHANISM{type, message, 16};
    once(worker, p11->C_EncryptInit, p11->C_Encrypt, how, key, {message, size});
  };
}

Step digest(Subject& p11, std::size_t size) {
  return [=, &p11](Worker& worker) {
    CK_MECHANISM how{CKM_SHA256};
    CK_ULONG room = worker.output.size();
    must(p11->C_DigestInit(worker.session, &how), "C_DigestInit");
    must(p11->C_Digest(worker.session, new_message(worker), size, worker.output.data(), &room),
         "C_Digest");
  };
}

Step draw_random(Subject& p11, std::size_t size) {
  return [=, &p11](Worker& worker) {
    must(p11->C_GenerateRandom(worker.session, worker.output.data(), size), "C_GenerateRandom");
  };
}

Step wrap(Subject& p11, bool and_unwrap) {
  const auto session = p11.session();
  const auto wrapper =
      new_secret(p11, session, CKK_AES, labelled(true).flag(CKA_WRAP).flag(CKA_UNWRAP));
  const auto key = new_secret(p11, session, CKK_AES, labelled(true).flag(CKA_EXTRACTABLE));
  return [=, &p11](Worker& worker) {
    CK_MECHANISM how{CKM_AES_KEY_WRAP};
    CK_ULONG size = worker.output.size();
    must(p11->C_WrapKey(worker.session, &how, wrapper, key, worker.output.data(), &size),
         "C_WrapKey");
    if (!and_unwrap) return;
    Template copy = secret({}, CKK_AES);
    CK_OBJECT_HANDLE unwrapped = 0;
    must(p11->C_UnwrapKey(worker.session, &how, wrapper, worker.output.data(), size, copy.data(),
                          copy.size(), &unwrapped),
         "C_UnwrapKey");
    must(p11->C_DestroyObject(worker.session, unwrapped), "C_DestroyObject");
  };
}

Step generate(Subject& p11, const Shape& shape) {
  return [=, &p11](Worker& worker) {
    const Pair pair = new_pair(p11, worker.session, shape, false);
    must(p11->C_DestroyObject(worker.session, pair.public_key), "C_DestroyObject");
    must(p11->C_DestroyObject(worker.session, pair.private_key), "C_DestroyObject");
  };
}

Template filler() { return Template().bytes(CKA_LABEL, bytes_of(kFillerLabel)); }

void read_label(Subject& p11, Worker& worker, CK_OBJECT_HANDLE key) {
  CK_ATTRIBUTE label{CKA_LABEL, worker.output.data(), worker.output.size()};
  must(p11->C_GetAttributeValue(worker.session, key, &label, 1), "C_GetAttributeValue");
}

Step find(Subject& p11, bool and_read) {
  fill(p11, 1, false);
  const std::size_t count = p11.find(p11.session(), filler()).size();
  return [=, &p11](Worker& worker) {
    constexpr std::uint64_t kStride = 7919;
    const auto found =
        p11.find(worker.session, Template().number(CKA_ID, worker.serial * kStride % count));
    require(found.size() == 1, CKR_FUNCTION_FAILED, "a search by ID did not find exactly one key");
    if (and_read) read_label(p11, worker, found.front());
  };
}

Step read_attribute(Subject& p11) {
  const CK_OBJECT_HANDLE key = new_pair(p11, p11.session(), kP256).private_key;
  return [=, &p11](Worker& worker) { read_label(p11, worker, key); };
}

Step start_to_signature(Subject& p11) {
  new_pair(p11, p11.session(), kP256);
  return [&p11](Worker& worker) {
    p11.restart();
    worker.session = p11.session();
    const auto keys = p11.find(worker.session, labelled(true).number(CKA_CLASS, CKO_PRIVATE_KEY));
    sign(p11, kP256.signing(), keys.at(0), 32)(worker);
  };
}

}  // namespace

void fill(Subject& subject, std::size_t count, bool private_keys) {
  if (count == 0) return;
  for (CK_ULONG id = subject.find(subject.session(), filler()).size(); id < count; ++id) {
    if (private_keys) {
      store_private_key(subject, id);
    } else {
      store_key(subject, subject.session(), kFillerLabel, id);
    }
  }
}

std::vector<Workload> workloads() {
  std::vector<Workload> all;
  const auto add = [&](const std::string& name, std::function<Step(Subject&)> prepare) {
    all.push_back({name, std::move(prepare)});
  };
  for (const Shape& shape : kShapes) {
    const std::string name = shape.name;
    add("sign-" + name, [&](Subject& p11) {
      return sign(p11, shape.signing(), new_pair(p11, p11.session(), shape).private_key, 32);
    });
    add("verify-" + name, [&](Subject& p11) { return verify(p11, shape); });
    if (shape.bits == 0 || shape.bits == kRsa2048.bits) {
      add("generate-" + name, [&](Subject& p11) { return generate(p11, shape); });
    }
    if (shape.signing().mechanism == CKM_ECDSA) {
      add("derive-" + name, [&](Subject& p11) { return derive(p11, shape); });
    }
  }
  add("decrypt-rsa2048", decrypt);
  for (const std::size_t size : {64U, 16384U}) {
    const std::string bytes = std::to_string(size);
    add("aes-gcm-" + bytes, [=](Subject& p11) { return encrypt(p11, CKM_AES_GCM, size); });
    add("aes-cbc-" + bytes, [=](Subject& p11) { return encrypt(p11, CKM_AES_CBC, size); });
    add("sha256-" + bytes, [=](Subject& p11) { return digest(p11, size); });
    add("hmac-" + bytes, [=](Subject& p11) {
      const auto key =
          new_secret(p11, p11.session(), CKK_GENERIC_SECRET, labelled(true).flag(CKA_SIGN));
      return sign(p11, {CKM_SHA256_HMAC}, key, size);
    });
  }
  add("wrap", [](Subject& p11) { return wrap(p11, false); });
  add("wrap-unwrap", [](Subject& p11) { return wrap(p11, true); });
  for (const std::size_t size : {32U, 64U, 16384U}) {
    add("random-" + std::to_string(size), [=](Subject& p11) { return draw_random(p11, size); });
  }
  add("read-attribute", read_attribute);
  add("open-session", [](Subject& p11) {
    return [&](Worker&) { must(p11->C_CloseSession(p11.open_session()), "C_CloseSession"); };
  });
  add("find", [](Subject& p11) { return find(p11, false); });
  add("find-read", [](Subject& p11) { return find(p11, true); });
  add("create-stored", [](Subject& p11) {
    return [&](Worker& worker) { store_key(p11, worker.session, kScratchLabel, ~worker.serial); };
  });
  all.push_back({"start", start_to_signature, true});
  return all;
}

}  // namespace qhsm::cli::bench
