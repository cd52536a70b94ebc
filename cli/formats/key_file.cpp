#include "formats/key_file.hpp"

#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>

#include <algorithm>

#include "base/files.hpp"
#include "crypto/openssl.hpp"
#include "formats/bind_key.hpp"
#include "formats/der.hpp"
#include "formats/hashing_budget.hpp"
#include "formats/pem.hpp"
#include "framework/command.hpp"

namespace qhsm::cli {
namespace {

constexpr const char* kAccepted =
    "the accepted formats are PEM or DER (PKCS#8, PKCS#1, SEC 1, a public key, X.509), PKCS#12, "
    "BIND's .private and, with --type, a raw secret key";
constexpr const char* kWrongPassphrase = "the passphrase is wrong, or the file is damaged";
constexpr std::uint8_t kDerSequence = 0x30;

using Pkcs8 = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;

void free_safes(STACK_OF(PKCS7) * safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
void free_bags(STACK_OF(PKCS12_SAFEBAG) * bags) {
  sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}

// Older files use RC2, RC4 or DES. The legacy provider's PBKDF1 finds its hash only if the default
// provider has been loaded by name.
void load_old_ciphers() {
  using Provider = Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload>;
  static const Provider modern(OSSL_PROVIDER_load(nullptr, "default"));
  static const Provider legacy(OSSL_PROVIDER_load(nullptr, "legacy"));
}

EVP_PKEY* d2i_rsa_public_key(EVP_PKEY** out, const unsigned char** next, long size) {
  return d2i_PublicKey(EVP_PKEY_RSA, out, next, size);
}

// Collects the items of one file. Each read_ call that returns false has not recognised its input.
class Reader {
 public:
  explicit Reader(const AskPassphrase& ask) : ask_(ask) {}

  bool read_der(ByteView der) {
    return read_certificate(der) || read_pkcs12(der) || read_encrypted_pkcs8(der) ||
           read_private_key(der) || read_public_key(der);
  }

  void read_pem(PemBlock& block) {
    const std::string& kind = block.kind;
    bool is_read = true;
    if (kind == "OPENSSH PRIVATE KEY") {
      throw std::runtime_error(
          "it is in OpenSSH's own format; convert a copy with 'ssh-keygen -p -m PKCS8 -f COPY'");
    }
    if (kind == "ENCRYPTED PRIVATE KEY") {
      is_read = read_encrypted_pkcs8(block.content.expose());
    } else if (kind.ends_with("PRIVATE KEY") && !block.headers.empty()) {
      if (!decrypt(block) || !read_private_key(block.content.expose())) {
        throw std::runtime_error(kWrongPassphrase);
      }
    } else if (kind.ends_with("PRIVATE KEY")) {
      is_read = read_private_key(block.content.expose());
    } else if (kind.ends_with("PUBLIC KEY")) {
      is_read = read_public_key(block.content.expose());
    } else if (kind.ends_with("CERTIFICATE")) {
      is_read = read_certificate(block.content.expose());
    } else if (!kind.ends_with("PARAMETERS") && !kind.ends_with("REQUEST") && kind != "X509 CRL") {
      throw std::runtime_error(fmt::format("it has a {} block; {}", kind, kAccepted));
    }
    if (!is_read) throw std::runtime_error(fmt::format("its {} block is damaged", kind));
  }

  KeyFile finish() {
    if (file_.private_key && file_.public_key) {
      if (*file_.public_key != file_.private_key->public_key) {
        throw std::runtime_error("its public key does not belong to its private key");
      }
      file_.public_key.reset();
    }
    if (!file_.has_key() && file_.certificates.empty()) {
      throw std::runtime_error(fmt::format("it holds no key or certificate; {}", kAccepted));
    }
    return std::move(file_);
  }

 private:
  // With a terminator, for OpenSSL.
  char* passphrase() {
    if (passphrase_.empty()) {
      load_old_ciphers();
      passphrase_ = ask_();
      passphrase_.resize(passphrase_.size() + 1);
    }
    return reinterpret_cast<char*>(passphrase_.expose_for_write().data());
  }

  void add_encrypted(const X509_SIG* sealed, const char* secret) {
    const X509_ALGOR* cipher = nullptr;
    X509_SIG_get0(sealed, &cipher, nullptr);
    budget_.spend_on(cipher);
    const Pkcs8 key(PKCS8_decrypt(sealed, secret, -1));
    if (!key) throw std::runtime_error(kWrongPassphrase);
    add(key.get());
  }

  bool decrypt(PemBlock& block) {
    char* secret = passphrase();
    EVP_CIPHER_INFO cipher;
    if (PEM_get_EVP_CIPHER_INFO(block.headers.data(), &cipher) != 1) {
      throw std::runtime_error(
          "its Proc-Type or DEK-Info line is damaged or names no known cipher");
    }
    auto size = static_cast<long>(block.content.size());
    return PEM_do_header(&cipher, block.content.expose_for_write().data(), &size, nullptr,
                         secret) == 1;
  }

  void add(const PKCS8_PRIV_KEY_INFO* key) {
    SecretBytes der = to_secret_der(i2d_PKCS8_PRIV_KEY_INFO, key);
    if (same_secret(der.expose(), key_der_.expose())) return;
    if (file_.private_key) {
      throw std::runtime_error("it holds several private keys; put each in a file of its own");
    }
    file_.private_key = from_pkcs8(der.expose());
    key_der_ = std::move(der);
  }

  void add(const X509* certificate) {
    Bytes der = to_der(i2d_X509, certificate);
    if (std::ranges::find(file_.certificates, der) != file_.certificates.end()) return;
    if (file_.certificates.size() == kMostCertificates) {
      throw std::runtime_error(fmt::format("it holds over {} certificates", kMostCertificates));
    }
    file_.certificates.push_back(std::move(der));
  }

  bool read_certificate(ByteView der) {
    const auto certificate = from_der<X509_free>(d2i_X509, der);
    if (certificate) add(certificate.get());
    return certificate != nullptr;
  }

  bool read_private_key(ByteView der) {
    Pkcs8 key = from_der<PKCS8_PRIV_KEY_INFO_free>(d2i_PKCS8_PRIV_KEY_INFO, der);
    if (!key) {
      const Pkey traditional = from_der<EVP_PKEY_free>(d2i_AutoPrivateKey, der);
      if (traditional) key.reset(EVP_PKEY2PKCS8(traditional.get()));
    }
    if (key) add(key.get());
    return key != nullptr;
  }

  bool read_encrypted_pkcs8(ByteView der) {
    const auto sealed = from_der<X509_SIG_free>(d2i_X509_SIG, der);
    if (!sealed) return false;
    add_encrypted(sealed.get(), passphrase());
    return true;
  }

  bool read_public_key(ByteView der) {
    Pkey key = from_der<EVP_PKEY_free>(d2i_PUBKEY, der);
    if (!key) key = from_der<EVP_PKEY_free>(d2i_rsa_public_key, der);
    if (!key) return false;
    Bytes spki = to_der(i2d_PUBKEY, key.get());
    if (spki == public_der_) return true;
    if (file_.public_key) {
      throw std::runtime_error("it holds several public keys; put each in a file of its own");
    }
    file_.public_key = from_spki(spki);
    public_der_ = std::move(spki);
    return true;
  }

  bool read_pkcs12(ByteView der) {
    const auto archive = from_der<PKCS12_free>(d2i_PKCS12, der);
    if (!archive) return false;
    const Owned<STACK_OF(PKCS7), free_safes> safes(PKCS12_unpack_authsafes(archive.get()));
    if (!safes) throw std::runtime_error("its PKCS#12 content is damaged");
    const char* secret = pkcs12_passphrase(archive.get());
    // PKCS12_parse would drop every key but the first.
    for (int i = 0; i < sk_PKCS7_num(safes.get()); ++i) {
      PKCS7* safe = sk_PKCS7_value(safes.get(), i);
      if (safe->d.ptr == nullptr) throw std::runtime_error("its PKCS#12 content is damaged");
      if (PKCS7_type_is_encrypted(safe)) budget_.spend_on(safe->d.encrypted->enc_data->algorithm);
      const Owned<STACK_OF(PKCS12_SAFEBAG), free_bags> bags(
          PKCS7_type_is_encrypted(safe) ? PKCS12_unpack_p7encdata(safe, secret, -1)
                                        : PKCS12_unpack_p7data(safe));
      if (!bags) throw std::runtime_error(kWrongPassphrase);
      for (int j = 0; j < sk_PKCS12_SAFEBAG_num(bags.get()); ++j) {
        read_bag(sk_PKCS12_SAFEBAG_value(bags.get(), j), secret);
      }
    }
    return true;
  }

  const char* pkcs12_passphrase(PKCS12* archive) {
    load_old_ciphers();
    if (PKCS12_mac_present(archive) == 0) return passphrase();
    const ASN1_INTEGER* iterations = nullptr;
    PKCS12_get0_mac(nullptr, nullptr, nullptr, &iterations, archive);
    budget_.spend(iterations);
    // The format tells no passphrase from an empty one.
    if (PKCS12_verify_mac(archive, nullptr, 0) == 1) return nullptr;
    if (PKCS12_verify_mac(archive, "", 0) == 1) return "";
    if (PKCS12_verify_mac(archive, passphrase(), -1) == 1) return passphrase();
    throw std::runtime_error(kWrongPassphrase);
  }

  void read_bag(const PKCS12_SAFEBAG* bag, const char* secret) {
    const int kind = PKCS12_SAFEBAG_get_nid(bag);
    if (kind == NID_keyBag) {
      add(PKCS12_SAFEBAG_get0_p8inf(bag));
    } else if (kind == NID_pkcs8ShroudedKeyBag) {
      add_encrypted(PKCS12_SAFEBAG_get0_pkcs8(bag), secret);
    } else if (kind == NID_certBag) {
      const Owned<X509, X509_free> certificate(PKCS12_SAFEBAG_get1_cert(bag));
      if (!certificate) throw std::runtime_error("one of its certificates is damaged");
      add(certificate.get());
    } else if (kind != NID_crlBag) {
      throw std::runtime_error("it has an entry that is neither a private key nor a certificate");
    }
  }

  const AskPassphrase& ask_;
  SecretBytes passphrase_;
  HashingBudget budget_;
  SecretBytes key_der_;
  Bytes public_der_;
  KeyFile file_;
};

// False if `content` does not start with a key or certificate. A DER chain is simply joined.
bool read_all_der(Reader& reader, ByteView content) {
  bool is_der = false;
  while (text_of(content).find_first_not_of({"\r\n\0", 3}) != std::string_view::npos) {
    const auto item = from_der<ASN1_TYPE_free>(d2i_ASN1_TYPE, content);
    const bool is_sequence = item && item->type == V_ASN1_SEQUENCE;
    const auto size = static_cast<std::size_t>(is_sequence ? item->value.sequence->length : 0);
    // Only its size was wanted, and this copy may be a key.
    if (is_sequence) OPENSSL_cleanse(item->value.sequence->data, size);
    if (!is_sequence || !reader.read_der(content.first(size))) {
      if (is_der) throw std::runtime_error("something unreadable follows its first DER item");
      return false;
    }
    is_der = true;
    content = content.subspan(size);
  }
  return is_der;
}

KeyFile parse(ByteView content, const AskPassphrase& ask) {
  if (content.empty()) throw std::runtime_error("it is empty");
  Reader reader(ask);
  if (content.front() == kDerSequence && read_all_der(reader, content)) return reader.finish();
  const SecretBytes plain = plain_text(content, "it");
  const std::string_view text = text_of(plain.expose());
  if (auto bind_key = parse_bind_key(text)) return std::move(*bind_key);
  for (PemBlock& block : pem_blocks(text)) reader.read_pem(block);
  return reader.finish();
}

}  // namespace

KeyFile parse_key_file(ByteView content, const std::string& name, const AskPassphrase& ask) {
  try {
    return parse(content, ask);
  } catch (const UsageError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use {}: {}", name == "-" ? "the input" : name, error.what()));
  }
}

KeyFile read_key_file(const std::string& path, const AskPassphrase& ask) {
  return parse_key_file(read_file(path, kLargestKeyFile).expose(), path, ask);
}

Bytes encrypt_pkcs8(ByteView der, ByteView passphrase) {
  constexpr int kIterations = 600000;
  constexpr int kSaltSize = 16;
  const Pkcs8 key = from_der<PKCS8_PRIV_KEY_INFO_free>(d2i_PKCS8_PRIV_KEY_INFO, der);
  const Owned<X509_SIG, X509_SIG_free> sealed(PKCS8_encrypt(
      NID_hmacWithSHA256, EVP_aes_256_cbc(), reinterpret_cast<const char*>(passphrase.data()),
      static_cast<int>(passphrase.size()), nullptr, kSaltSize, kIterations, key.get()));
  return to_der(i2d_X509_SIG, sealed.get());
}

}  // namespace qhsm::cli
