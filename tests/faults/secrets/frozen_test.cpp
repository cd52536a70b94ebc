// The module, built with every source of entropy frozen.
#include <openssl/rand.h>

#include <set>

#include "crypto/entropy.hpp"
#include "crypto/hedge.hpp"
#include "crypto/modexp.hpp"
#include "crypto/weierstrass.hpp"
#include "mechanism/rsa_padding.hpp"
#include "store/cipher.hpp"
#include "support/process.hpp"
#include "templates.hpp"

namespace qhsm::test {
namespace {

std::size_t messages() { return long_mode() ? 5000 : 100; }

// They differ in as little as one bit.
Bytes message(std::size_t index) {
  Bytes bytes(20, 0x11);
  Number::of(index).write(MutableBytes(bytes).last(4));
  return bytes;
}

// This program's own entropy is frozen too, so a key that needs a search comes from OpenSSL's tool.
KeyPair key_from_openssl(const std::vector<std::string>& command) {
  const std::string der =
      run_ok({"openssl", "pkcs8", "-topk8", "-nocrypt", "-outform", "DER"}, run_ok(command));
  return from_pkcs8(bytes_of(der));
}

KeyPair rsa_key() { return key_from_openssl({"openssl", "genrsa", "1024"}); }
KeyPair dsa_key() { return key_from_openssl({"openssl", "dsaparam", "-genkey", "-noout", "1024"}); }

Modulus order_of(const PublicKey& key) {
  return key.type == KeyType::dsa ? Modulus(key.order) : WeierstrassCurve::of(key.curve).order();
}

using Signer = std::function<Bytes(const Bytes& digest)>;

// If two signatures share a nonce, k = (h1 - h2) / (s1 - s2) and x = (s k - h) / r.
bool gives_away_its_key(const KeyPair& pair, const Signer& sign) {
  const Modulus q = order_of(pair.public_key);
  const auto over = [&](const Number& a, const Number& b) {
    return q.multiply(a, public_inverse(b, q.value()).value());
  };
  const Bytes first = sign(message(1)), second = sign(message(2));
  const Number h1 = Number::from_bytes(message(1)), h2 = Number::from_bytes(message(2));
  const Number r = Number::from_bytes(ByteView(first).first(q.size()));
  const Number s1 = Number::from_bytes(ByteView(first).last(q.size()));
  const Number s2 = Number::from_bytes(ByteView(second).last(q.size()));
  const Number k = over(q.subtract(h1, h2), q.subtract(s1, s2));
  return over(q.subtract(q.multiply(s1, k), h1), r) == Number::from_bytes(pair.secret.expose());
}

// Takes its nonce straight from the entropy, as most signers do.
Bytes sign_unhedged(const KeyPair& pair, const Bytes& digest) {
  const PublicKey& key = pair.public_key;
  const Modulus q = order_of(key);
  Entropy entropy;
  gather_entropy(entropy);
  const Number k = q.reduce(Number::from_bytes(digest_of(Hash::sha512, entropy.kernel)));
  Number r;
  if (key.type == KeyType::dsa) {
    r = q.reduce(power(Modulus(key.modulus), Number::from_bytes(key.base), k, q.bits()));
  } else {
    const WeierstrassCurve& curve = WeierstrassCurve::of(key.curve);
    r = q.reduce(*curve.x_of(*curve.multiply_base(k)));
  }
  const Number sum =
      q.add(Number::from_bytes(digest), q.multiply(r, Number::from_bytes(pair.secret.expose())));
  const Number s = q.multiply(sum, *public_inverse(k, q.value()));
  return concat({r.to_secret(q.size()).expose(), s.to_secret(q.size()).expose()});
}

class Frozen : public ModuleTest {
 protected:
  CK_OBJECT_HANDLE store(const Template& key) {
    return session.create(key + Template{{CKA_TOKEN, true}});
  }

  // `draw` gives the random value that went into an operation on a message.
  static void expect_bound_to_the_message(const std::function<Bytes(const Bytes&)>& draw) {
    ASSERT_EQ(draw(message(0)), draw(message(0))) << "the entropy is not frozen";
    std::set<Bytes> seen;
    for (std::size_t i = 0; i < messages(); ++i) seen.insert(draw(message(i)));
    EXPECT_EQ(seen.size(), messages());
  }
};

TEST_F(Frozen, DsaAndEcdsaKeepTheKeyThatAnUnhedgedSignerLoses) {
  for (const KeyPair& pair : {dsa_key(), key_on(Curve::p256), key_on(Curve::p384),
                              key_on(Curve::p521), key_on(Curve::brainpool256)}) {
    SCOPED_TRACE(pair.public_key.bits());
    const CK_OBJECT_HANDLE key = store(template_of(pair));
    const Signer sign = [&](const Bytes& digest) {
      return session.sign(mechanism(pair.public_key.type == KeyType::dsa ? CKM_DSA : CKM_ECDSA),
                          key, digest);
    };
    EXPECT_TRUE(gives_away_its_key(pair, [&](const Bytes& h) { return sign_unhedged(pair, h); }));
    EXPECT_FALSE(gives_away_its_key(pair, sign));
    expect_bound_to_the_message([&](const Bytes& digest) {
      return to_bytes(ByteView(sign(digest)).first(order_of(pair.public_key).size()));
    });
  }
}

TEST_F(Frozen, TwoKeysNeverShareANonce) {
  std::set<Bytes> seen;
  for (std::uint8_t x = 1; x <= 20; ++x) {
    const KeyPair pair{{KeyType::ec, Curve::p256}, SecretBytes(Bytes{x})};
    const Bytes signature =
        session.sign(mechanism(CKM_ECDSA), store(template_of(pair)), message(0));
    seen.insert(to_bytes(ByteView(signature).first(32)));
  }
  EXPECT_EQ(seen.size(), 20U);
}

TEST_F(Frozen, RsaSaltsSeedsAndPaddingDifferByMessage) {
  const KeyPair pair = rsa_key();
  const CK_OBJECT_HANDLE key = store(template_of(pair));
  const CK_OBJECT_HANDLE public_key = store(public_fields(pair.public_key, CKO_PUBLIC_KEY));
  const CK_MECHANISM raw = mechanism(CKM_RSA_X_509);

  expect_bound_to_the_message([&](const Bytes& digest) {
    CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA_1, CKG_MGF1_SHA1, 20};
    Bytes block = session.encrypt(raw, public_key,
                                  session.sign(mechanism(CKM_RSA_PKCS_PSS, pss), key, digest));
    const MutableBytes masked = MutableBytes(block).first(block.size() - 21);
    xor_mgf1(Hash::sha1, ByteView(block).last(21).first(20), masked);
    EXPECT_EQ(masked.last(21).front(), 1) << "the salt follows a 1";
    return to_bytes(masked.last(20));
  });
  expect_bound_to_the_message([&](const Bytes& plain) {
    CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA_1, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED};
    Bytes block = session.decrypt(
        raw, key, session.encrypt(mechanism(CKM_RSA_PKCS_OAEP, oaep), public_key, plain));
    const MutableBytes seed = MutableBytes(block).subspan(1, 20),
                       rest = MutableBytes(block).subspan(21);
    xor_mgf1(Hash::sha1, rest, seed);
    xor_mgf1(Hash::sha1, seed, rest);
    EXPECT_EQ(to_bytes(rest.last(plain.size())), plain);
    return to_bytes(seed);
  });
  expect_bound_to_the_message([&](const Bytes& plain) {
    const Bytes block =
        session.decrypt(raw, key, session.encrypt(mechanism(CKM_RSA_PKCS), public_key, plain));
    return to_bytes(ByteView(block).first(18));
  });
}

TEST_F(Frozen, GeneratedGcmNoncesDifferByMessage) {
  CK_MECHANISM gcm = mechanism(CKM_AES_GCM);
  const CK_OBJECT_HANDLE key = session.generate(mechanism(CKM_AES_KEY_GEN), {{CKA_VALUE_LEN, 16}});
  ASSERT_OK(p11().C_MessageEncryptInit(session, &gcm, key));
  expect_bound_to_the_message([&](Bytes text) {
    Bytes nonce(12), tag(16);
    CK_GCM_MESSAGE_PARAMS given{nonce.data(), nonce.size(), 0, CKG_GENERATE, tag.data(), 128};
    CK_ULONG size = text.size();
    EXPECT_OK(p11().C_EncryptMessage(session, &given, sizeof given, nullptr, 0, text.data(), size,
                                     text.data(), &size));
    return nonce;
  });
}

TEST_F(Frozen, StoreNoncesDifferByContentAndByPlace) {
  const store::Cipher cipher(bytes_of("a key"), "test", {});
  const auto nonce = [&](ByteView place, ByteView content) {
    return to_bytes(ByteView(cipher.seal(place, content)).first(16));
  };
  expect_bound_to_the_message([&](const Bytes& content) { return nonce(message(0), content); });
  expect_bound_to_the_message([&](const Bytes& place) { return nonce(place, message(0)); });
}

TEST_F(Frozen, TheHedgeTellsItsInputsApart) {
  const auto draw = [](std::string_view operation, ByteView secret, ByteView a, ByteView b,
                       std::size_t size = 32) {
    Bytes out(size);
    hedge(operation, secret, {a, b}, out);
    out.resize(16);
    return out;
  };
  const Bytes zero{0}, x = to_bytes(bytes_of("x"));
  const std::set<Bytes> seen = {
      draw("", {}, {}, {}), draw("x", {}, {}, {}),  draw("", x, {}, {}),     draw("", {}, x, {}),
      draw("", {}, {}, x),  draw("", zero, {}, {}), draw("", {}, {}, {}, 16)};
  EXPECT_EQ(seen.size(), 7U);
}

TEST_F(Frozen, OpenSslDrawsOnNothingElseInOurContext) {
  Bytes first(32), second(32);
  ASSERT_EQ(RAND_priv_bytes_ex(library_context(), first.data(), first.size(), 0), 1);
  ASSERT_EQ(RAND_bytes_ex(library_context(), second.data(), second.size(), 0), 1);
  EXPECT_EQ(first, second);
}

}  // namespace
}  // namespace qhsm::test
