// One GiB goes through each kind of streaming operation, and the process does not grow.
#include <sys/resource.h>

#include "fixture.hpp"

namespace qhsm::test {
namespace {

constexpr std::size_t kTotal = std::size_t{1} << 30U;
// No multiple of any block size, so that some bytes are always held back.
constexpr std::size_t kPart = (std::size_t{1} << 18U) + 3;

long peak_kib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

class Streaming : public MechanismTest {
 protected:
  void stream(const std::function<CK_RV(CK_BYTE*, CK_ULONG)>& update) {
    Bytes part(kPart);
    const long before = peak_kib();
    for (std::size_t done = 0; done < kTotal; done += kPart) {
      ASSERT_OK(update(part.data(), std::min(kPart, kTotal - done)));
    }
    EXPECT_LT(peak_kib() - before, 16 << 10);
  }

  Bytes end(CK_C_SignFinal final_call) {
    Bytes result(256);
    CK_ULONG size = result.size();
    must(final_call(session, result.data(), &size), "the final call");
    return slice(result, 0, size);
  }

  // Returns what the final call gives.
  Bytes encrypt(CK_MECHANISM how, CK_KEY_TYPE type) {
    must(p11().C_EncryptInit(session, &how, secret(type, Bytes(32))), "C_EncryptInit");
    Bytes out(kPart + 16);
    stream([&](CK_BYTE* part, CK_ULONG size) {
      CK_ULONG room = out.size();
      return p11().C_EncryptUpdate(session, part, size, out.data(), &room);
    });
    return end(p11().C_EncryptFinal);
  }

  Bytes sign(CK_MECHANISM how, CK_OBJECT_HANDLE key) {
    must(p11().C_SignInit(session, &how, key), "C_SignInit");
    stream([&](CK_BYTE* part, CK_ULONG size) { return p11().C_SignUpdate(session, part, size); });
    return end(p11().C_SignFinal);
  }

  Bytes nonce = Bytes(12);
};

// The expected values are OpenSSL's, for zeros under a key and a nonce of zeros.
const char* const kSha256 = "49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14";

TEST_F(Streaming, Digest) {
  CK_MECHANISM how = mechanism(CKM_SHA256);
  ASSERT_OK(p11().C_DigestInit(session, &how));
  stream([&](CK_BYTE* part, CK_ULONG size) { return p11().C_DigestUpdate(session, part, size); });
  EXPECT_EQ(to_hex(end(p11().C_DigestFinal)), kSha256);
}

TEST_F(Streaming, Signature) {
  const KeyHandles key = session.generate_on_curve("prime256v1");
  const Bytes signature = sign(mechanism(CKM_ECDSA_SHA256), key.private_key);
  EXPECT_OK(session.verify(mechanism(CKM_ECDSA), key.public_key, hex(kSha256), signature));
}

TEST_F(Streaming, Macs) {
  EXPECT_EQ(to_hex(sign(mechanism(CKM_SHA256_HMAC), secret(CKK_GENERIC_SECRET, Bytes(32)))),
            "af11b08caf222893c87122a73bee691ed2885324836a547928ca1f360e6b3f31");
  EXPECT_EQ(to_hex(sign(mechanism(CKM_AES_CMAC), secret(CKK_AES, Bytes(32)))),
            "4ffc4894e3bad081362bf009a6f471d0");
}

TEST_F(Streaming, Cbc) {
  const Bytes iv(16);
  EXPECT_EQ(to_hex(encrypt(with_bytes(CKM_AES_CBC_PAD, iv), CKK_AES)),
            "30364b5402d0b4fed33f422eaef6ac21");
}

TEST_F(Streaming, AeadEncryption) {
  CK_GCM_PARAMS gcm{in(nonce), 12, 96, nullptr, 0, 128};
  EXPECT_EQ(to_hex(encrypt(mechanism(CKM_AES_GCM, gcm), CKK_AES)),
            "e8c35b81be4ba1ec4ec4f58bd87ef68c");
  CK_CCM_PARAMS ccm{kTotal, in(nonce), 11, nullptr, 0, 16};
  EXPECT_EQ(to_hex(encrypt(mechanism(CKM_AES_CCM, ccm), CKK_AES)),
            "a4186f2ff424295ddbecdc3786f5e7b4");
  CK_SALSA20_CHACHA20_POLY1305_PARAMS chacha{in(nonce), 12, nullptr, 0};
  EXPECT_EQ(to_hex(encrypt(mechanism(CKM_CHACHA20_POLY1305, chacha), CKK_CHACHA20)),
            "b7dd29ea0db02daee24e875b9b43d140");
}

}  // namespace
}  // namespace qhsm::test
