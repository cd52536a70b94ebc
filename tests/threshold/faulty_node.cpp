// Linked with the real daemon, in front of OpenSSL: a node that spoils or delays the results of key
// operations, as QHSM_TEST_FAULT says, and is honest in all else.
#include <openssl/ssl.h>

#include <thread>

#include "crypto/hedge.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::test {
namespace {

constexpr std::size_t kLengthPrefix = 4;
constexpr std::size_t kFrostCommitmentSize = 64;

template <class Body>
std::optional<Body> reply_in(ByteView record) try {
  const wire::Envelope envelope = wire::open_envelope(record.subspan(kLengthPrefix));
  if (envelope.kind != wire::Kind::reply) return std::nullopt;
  return wire::read_body<Body>(envelope);
} catch (const Error&) {
  return std::nullopt;
}

// FROST's first round is left alone, so that the lie is one that only verification finds.
bool holds_result(ByteView record) {
  if (record.size() <= kLengthPrefix) return false;
  if (const auto share = reply_in<wire::Share>(record)) {
    return share->epoch || share->value.size() != kFrostCommitmentSize;
  }
  const auto whole = reply_in<SecretBytes>(record);
  return whole && std::getenv("QHSM_TEST_FAULT") == std::string_view("lie-whole");
}

}  // namespace
}  // namespace qhsm::test

extern "C" int __real_SSL_write(SSL* ssl, const void* data, int size);

extern "C" int __wrap_SSL_write(SSL* ssl, const void* data, int size) {
  const auto* start = static_cast<const std::uint8_t*>(data);
  qhsm::Bytes record(start, start + size);
  if (qhsm::test::holds_result(record)) {
    if (std::getenv("QHSM_TEST_FAULT") == std::string_view("dawdle")) {
      std::this_thread::sleep_for(std::chrono::seconds(20));
    } else {
      // The result is the last item. Two liars who changed it alike could cancel out.
      qhsm::random_bytes("lie", std::span(record).last(16).first(8));
    }
  }
  return __real_SSL_write(ssl, record.data(), size);
}
