#include <nettle/ccm.h>
#include <nettle/chacha-poly1305.h>
#include <nettle/gcm.h>

#include <set>

#include "nettle_cipher.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

// One message, with Nettle's answer and the module's parameters for it.
struct Message {
  CK_MECHANISM_TYPE type;
  Bytes key, nonce;
  std::size_t tag_size;
  Bytes associated, plain;

  CK_KEY_TYPE key_type() const { return type == CKM_CHACHA20_POLY1305 ? CKK_CHACHA20 : CKK_AES; }

  // The ciphertext, then the tag.
  Bytes sealed() const {
    Bytes result(plain.size() + tag_size);
    std::uint8_t* end = result.data() + plain.size();
    const NettleCipher aes(CKK_AES, key);
    if (type == CKM_AES_CCM) {
      ccm_encrypt_message(&aes, NettleCipher::encrypt, nonce.size(), nonce.data(),
                          associated.size(), associated.data(), tag_size, result.size(),
                          result.data(), plain.data());
    } else if (type == CKM_AES_GCM) {
      gcm_key table{};
      gcm_ctx state{};
      gcm_set_key(&table, &aes, NettleCipher::encrypt);
      gcm_set_iv(&state, &table, nonce.size(), nonce.data());
      gcm_update(&state, &table, associated.size(), associated.data());
      gcm_encrypt(&state, &table, &aes, NettleCipher::encrypt, plain.size(), result.data(),
                  plain.data());
      gcm_digest(&state, &table, &aes, NettleCipher::encrypt, tag_size, end);
    } else {
      chacha_poly1305_ctx state{};
      chacha_poly1305_set_key(&state, key.data());
      chacha_poly1305_set_nonce(&state, nonce.data());
      chacha_poly1305_update(&state, associated.size(), associated.data());
      chacha_poly1305_encrypt(&state, plain.size(), result.data(), plain.data());
      chacha_poly1305_digest(&state, tag_size, end);
    }
    return result;
  }

  CK_MECHANISM as_operation() {
    if (type == CKM_AES_GCM) {
      return keep(CK_GCM_PARAMS{in(nonce), nonce.size(), 0, in(associated), associated.size(),
                                8 * tag_size});
    }
    if (type == CKM_AES_CCM) {
      return keep(CK_CCM_PARAMS{plain.size(), in(nonce), nonce.size(), in(associated),
                                associated.size(), tag_size});
    }
    return keep(CK_SALSA20_CHACHA20_POLY1305_PARAMS{in(nonce), nonce.size(), in(associated),
                                                    associated.size()});
  }

  CK_MECHANISM as_message(CK_ULONG generator = CKG_NO_GENERATE, CK_ULONG fixed_bits = 0) {
    tag.resize(tag_size);
    if (type == CKM_AES_GCM) {
      return keep(CK_GCM_MESSAGE_PARAMS{in(nonce), nonce.size(), fixed_bits, generator, in(tag),
                                        8 * tag_size});
    }
    if (type == CKM_AES_CCM) {
      return keep(CK_CCM_MESSAGE_PARAMS{plain.size(), in(nonce), nonce.size(), fixed_bits,
                                        generator, in(tag), tag_size});
    }
    return keep(CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS{in(nonce), nonce.size(), in(tag)});
  }

  template <class Block>
  CK_MECHANISM keep(const Block& block) {
    parameter = to_bytes({reinterpret_cast<const std::uint8_t*>(&block), sizeof block});
    return with_bytes(type, parameter);
  }

  Bytes tag, parameter;
};

std::vector<Message> messages(std::size_t associated, std::size_t size) {
  std::vector<Message> all = {{CKM_AES_GCM, sample(16), sample(12, 2), 16},
                              {CKM_AES_GCM, sample(24), sample(1, 2), 12},
                              {CKM_AES_GCM, sample(32), sample(128, 2), 4},
                              {CKM_AES_CCM, sample(16), sample(7, 2), 16},
                              {CKM_AES_CCM, sample(32), sample(12, 2), 6},
                              {CKM_CHACHA20_POLY1305, sample(32), sample(12, 2), 16}};
  for (Message& message : all) {
    message.associated = sample(associated, 3);
    message.plain = sample(size, 4);
  }
  return all;
}

class Aead : public MechanismTest {
 protected:
  CK_OBJECT_HANDLE key_of(const Message& message) {
    return secret(message.key_type(), message.key);
  }

  void begin(CK_C_EncryptInit init, const Message& message) {
    CK_MECHANISM how = mechanism(message.type);
    must(init(session, &how, key_of(message)), "beginning a message-based operation");
  }

  // C_EncryptMessage or C_DecryptMessage, after a length query.
  CK_RV whole(decltype(&C_EncryptMessage) call, const Message& message, CK_MECHANISM how,
              const Bytes& input, Bytes& output) {
    CK_ULONG size = 0;
    const auto run = [&](CK_BYTE* room) {
      return call(session, how.pParameter, how.ulParameterLen, in(message.associated),
                  message.associated.size(), in(input), input.size(), room, &size);
    };
    if (const CK_RV rv = run(nullptr); rv != CKR_OK) return rv;
    output.assign(size + 1, 0);
    const CK_RV rv = run(output.data());
    output.pop_back();
    return rv;
  }

  // Encrypts with a generated nonce, which it leaves in `message`.
  CK_RV generate(Message& message, CK_ULONG generator, CK_ULONG fixed_bits) {
    Bytes body;
    const CK_RV rv = whole(p11().C_EncryptMessage, message,
                           message.as_message(generator, fixed_bits), message.plain, body);
    EXPECT_TRUE(rv != CKR_OK || concat({body, message.tag}) == message.sealed());
    return rv;
  }
};

TEST_F(Aead, EqualsNettle) {
  // CCM encodes a length of 0xff00 or more in another way; above 64 KiB, decryption has two passes.
  for (const auto& [associated, size] :
       {std::pair(0, 0), {13, 0}, {0, 1}, {14, 16}, {20, 131}, {0xfeff, 17}, {0xff00, 70001}}) {
    for (Message& message : messages(associated, size)) {
      expect_cipher(message.as_operation(), key_of(message), message.plain, message.sealed());
    }
  }
}

TEST_F(Aead, ReleasesNothingUnlessTheTagIsRight) {
  for (const std::size_t size : {100, 70001}) {
    for (Message& message : messages(5, size)) {
      CK_MECHANISM how = message.as_operation();
      const CK_OBJECT_HANDLE key = key_of(message);
      const Bytes sealed = message.sealed();
      for (const std::size_t at : {std::size_t{0}, sealed.size() - 1}) {
        const Bytes forged = flipped(sealed, at);
        const Bytes untouched(sealed.size(), 0x5a);
        Bytes out = untouched;
        CK_ULONG length = out.size();
        ASSERT_OK(p11().C_DecryptInit(session, &how, key));
        EXPECT_EQ(p11().C_Decrypt(session, in(forged), forged.size(), out.data(), &length),
                  CKR_ENCRYPTED_DATA_INVALID);

        ASSERT_OK(p11().C_DecryptInit(session, &how, key));
        length = out.size();
        ASSERT_OK(p11().C_DecryptUpdate(session, in(forged), forged.size(), out.data(), &length));
        EXPECT_EQ(length, 0U);
        length = out.size();
        EXPECT_EQ(p11().C_DecryptFinal(session, out.data(), &length), CKR_ENCRYPTED_DATA_INVALID);
        EXPECT_EQ(out, untouched);
      }
      EXPECT_EQ(try_decrypt(how, key, sample(3)), CKR_ENCRYPTED_DATA_LEN_RANGE);
      message.associated[0] ^= 1U;
      EXPECT_EQ(try_decrypt(how, key, sealed), CKR_ENCRYPTED_DATA_INVALID);
    }
  }
}

TEST_F(Aead, RefusesSizesThatTheAlgorithmDoesNotHave) {
  const Bytes key = sample(32);
  for (Message message : {Message{CKM_AES_GCM, key, {}, 16},
                          {CKM_AES_GCM, key, sample(129), 16},
                          {CKM_AES_GCM, key, sample(12), 0},
                          {CKM_AES_GCM, key, sample(12), 17},
                          {CKM_AES_CCM, key, sample(6), 16},
                          {CKM_AES_CCM, key, sample(14), 16},
                          {CKM_AES_CCM, key, sample(12), 5},
                          {CKM_AES_CCM, key, sample(13), 16, {}, Bytes(65536)},
                          {CKM_CHACHA20_POLY1305, key, sample(8), 16}}) {
    EXPECT_EQ(try_encrypt(message.as_operation(), key_of(message), message.plain),
              CKR_MECHANISM_PARAM_INVALID);
  }
  Message ccm{CKM_AES_CCM, key, sample(12), 16, {}, sample(10)};
  for (const std::size_t size : {9, 11}) {
    EXPECT_EQ(try_encrypt(ccm.as_operation(), key_of(ccm), sample(size)), CKR_DATA_LEN_RANGE);
  }
}

TEST_F(Aead, TakesGcmParametersWithoutTheIvBits) {
  Message message = messages(5, 20)[0];
  struct {
    CK_BYTE* iv;
    CK_ULONG iv_size;
    CK_BYTE* associated;
    CK_ULONG associated_size, tag_bits;
  } old{in(message.nonce), 12, in(message.associated), 5, 128};
  EXPECT_EQ(session.encrypt(mechanism(CKM_AES_GCM, old), key_of(message), message.plain),
            message.sealed());
}

TEST_F(Aead, WholeMessagesEqualNettlesAndAForgeryEndsOnlyItself) {
  for (Message& message : messages(9, 50)) {
    begin(p11().C_MessageEncryptInit, message);
    begin(p11().C_MessageDecryptInit, message);
    const CK_MECHANISM how = message.as_message();
    Bytes body, plain;
    ASSERT_OK(whole(p11().C_EncryptMessage, message, how, message.plain, body));
    EXPECT_EQ(concat({body, message.tag}), message.sealed());
    EXPECT_EQ(whole(p11().C_DecryptMessage, message, how, flipped(body, 3), plain),
              CKR_AEAD_DECRYPT_FAILED);
    EXPECT_EQ(plain, Bytes(50));
    ASSERT_OK(whole(p11().C_DecryptMessage, message, how, body, plain));
    EXPECT_EQ(plain, message.plain);
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
    ASSERT_OK(p11().C_MessageDecryptFinal(session));
  }
}

TEST_F(Aead, MessagesInPartsEqualNettles) {
  for (Message& message : messages(9, 50)) {
    begin(p11().C_MessageEncryptInit, message);
    begin(p11().C_MessageDecryptInit, message);
    const CK_MECHANISM how = message.as_message();
    const auto run = [&](auto start, auto next, const Bytes& input, CK_ULONG first_output) {
      Bytes output(50);
      must(start(session, how.pParameter, how.ulParameterLen, in(message.associated), 9), "begin");
      CK_ULONG size = 50;
      must(
          next(session, how.pParameter, how.ulParameterLen, in(input), 21, output.data(), &size, 0),
          "the first part");
      EXPECT_EQ(size, first_output);
      size = 1;
      for (const CK_RV expected : {CKR_BUFFER_TOO_SMALL, CKR_OK}) {
        EXPECT_EQ(next(session, how.pParameter, how.ulParameterLen, in(input) + 21, 29,
                       output.data() + first_output, &size, CKF_END_OF_MESSAGE),
                  expected);
      }
      return output;
    };
    const Bytes body =
        run(p11().C_EncryptMessageBegin, p11().C_EncryptMessageNext, message.plain, 21);
    EXPECT_EQ(concat({body, message.tag}), message.sealed());
    EXPECT_EQ(run(p11().C_DecryptMessageBegin, p11().C_DecryptMessageNext, body, 0), message.plain);
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
    ASSERT_OK(p11().C_MessageDecryptFinal(session));
  }
}

TEST_F(Aead, RandomNoncesKeepTheirFixedBitsAndDoNotRepeat) {
  for (const CK_MECHANISM_TYPE type : {CKM_AES_GCM, CKM_AES_CCM}) {
    Message message{type, sample(16), Bytes(12, 0xff), 16, {}, sample(5)};
    begin(p11().C_MessageEncryptInit, message);
    std::set<Bytes> seen;
    for (int i = 0; i < 50; ++i) {
      ASSERT_OK(generate(message, i % 2 == 0 ? CKG_GENERATE : CKG_GENERATE_RANDOM, 20));
      EXPECT_TRUE(to_hex(message.nonce).starts_with("fffff"));
      EXPECT_TRUE(seen.insert(message.nonce).second);
    }
    for (const CK_ULONG too_many : {41UL, 96UL, ULONG_MAX}) {
      EXPECT_EQ(generate(message, CKG_GENERATE, too_many), CKR_MECHANISM_PARAM_INVALID);
    }
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
  }
}

TEST_F(Aead, AKeysRandomNoncesRunOutBeforeARepeatIsLikely) {
  Message message{CKM_AES_GCM, sample(16), Bytes(12), 16, {}, sample(5)};
  CK_MECHANISM how = mechanism(message.type);
  const CK_OBJECT_HANDLE key = key_of(message);
  for (int i = 0; i < 4096; ++i) {
    ASSERT_OK(p11().C_MessageEncryptInit(session, &how, key));
    ASSERT_OK(generate(message, CKG_GENERATE, 40));
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
  }
  session = Session(slot);
  ASSERT_OK(p11().C_MessageEncryptInit(session, &how, key));
  EXPECT_EQ(generate(message, CKG_GENERATE, 40), CKR_MECHANISM_PARAM_INVALID);
  EXPECT_OK(generate(message, CKG_GENERATE, 0));
}

TEST_F(Aead, CountedNoncesRunOutRatherThanRepeat) {
  for (const auto& [generator, ends] :
       {std::pair(CKG_GENERATE_COUNTER, "cdef"), std::pair(CKG_GENERATE_COUNTER_XOR, "fedc")}) {
    Message message{CKM_AES_GCM, sample(16), Bytes(12, 0xff), 16, {}, sample(5)};
    begin(p11().C_MessageEncryptInit, message);
    for (const char end : std::string_view(ends)) {
      ASSERT_OK(generate(message, generator, 94));
      EXPECT_EQ(to_hex(message.nonce), std::string(23, 'f') + end);
    }
    EXPECT_EQ(generate(message, generator, 94), CKR_MECHANISM_PARAM_INVALID);
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
  }
}

TEST_F(Aead, AForkedChildDoesNotCountItsParentsNonces) {
  Message message{CKM_AES_GCM, sample(16), Bytes(12), 16, {}, sample(5)};
  begin(p11().C_MessageEncryptInit, message);
  Child child([&] { return static_cast<int>(generate(message, CKG_GENERATE_COUNTER, 0)); });
  EXPECT_EQ(child.wait(), static_cast<int>(CKR_FUNCTION_FAILED));
  EXPECT_OK(generate(message, CKG_GENERATE_COUNTER, 0));
}

TEST_F(Aead, TwoOperationsDoNotCountInOneRange) {
  for (const auto& [generator, stored] :
       {std::pair(CKG_GENERATE_COUNTER, false), std::pair(CKG_GENERATE_COUNTER_XOR, true)}) {
    Message message{CKM_AES_GCM, sample(16), Bytes(12), 16, {}, sample(5)};
    CK_MECHANISM how = mechanism(message.type);
    const CK_OBJECT_HANDLE key = session.copy(key_of(message), {{CKA_TOKEN, stored}});
    ASSERT_OK(p11().C_MessageEncryptInit(session, &how, key));
    for (int i = 0; i < 3; ++i) ASSERT_OK(generate(message, generator, 32));
    ASSERT_OK(session.set(key, {{CKA_LABEL, "changed"}}));
    session = Session(slot);
    ASSERT_OK(p11().C_MessageEncryptInit(session, &how, key));
    for (const CK_ULONG fixed_bits : {32, 0, 64, 32}) {
      EXPECT_EQ(generate(message, generator, fixed_bits), CKR_MECHANISM_PARAM_INVALID);
    }
    message.nonce = Bytes(12);
    message.nonce.front() = 1;
    ASSERT_OK(generate(message, generator, 32));
    EXPECT_EQ(to_hex(message.nonce), "01" + std::string(22, '0'));
    const CK_ULONG other = CKG_GENERATE_COUNTER + CKG_GENERATE_COUNTER_XOR - generator;
    EXPECT_EQ(generate(message, other, 32), CKR_MECHANISM_PARAM_INVALID);
    ASSERT_OK(p11().C_MessageEncryptFinal(session));
  }
}

}  // namespace
}  // namespace qhsm::test
