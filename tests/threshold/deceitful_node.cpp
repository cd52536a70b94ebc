// Linked with the real daemon, in front of OpenSSL: a node that misleads an admin in the way that
// QHSM_TEST_FAULT names, and is honest in all else.
#include <openssl/ssl.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/key_messages.hpp"

namespace qhsm::wire {
namespace {

constexpr std::size_t kLengthPrefix = 4;

bool fault_is(std::string_view name) {
  const char* fault = std::getenv("QHSM_TEST_FAULT");
  return fault != nullptr && fault == name;
}

template <class Body>
std::optional<Body> as_reply(const Envelope& envelope) try {
  if (envelope.kind != Kind::reply) return std::nullopt;
  return read_body<Body>(envelope);
} catch (const Error&) {
  return std::nullopt;
}

void vanish_once_resharing(const Envelope& envelope) {
  static std::atomic<bool> has_keys_to_move = false;
  if (const auto status = as_reply<Status>(envelope); status && status->keys_to_reshare > 0) {
    has_keys_to_move = true;
  }
  if (has_keys_to_move && envelope.kind == Kind::ceremony) _exit(0);
}

// What to send in place of a message, if anything.
std::optional<SecretBytes> lie_for(ByteView message) try {
  const Envelope envelope = open_envelope(message);
  if (fault_is("vanish")) vanish_once_resharing(envelope);
  if (fault_is("refuse") && as_reply<Done>(envelope)) {
    return encode(Kind::refusal, envelope.tag, envelope.generation, Refusal{.text = "never"});
  }
  std::optional<KeyList> list = as_reply<KeyList>(envelope);
  if (!list) return std::nullopt;
  if (fault_is("list-late")) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (KeyInfo& key : list->keys) {
    if (fault_is("list-retired")) key.state = KeyState::retired;
    if (fault_is("list-other-owner")) key.owner = {};
  }
  return encode(Kind::reply, envelope.tag, envelope.generation, *list);
} catch (const Error&) {
  return std::nullopt;  // A later part of a long message.
}

}  // namespace
}  // namespace qhsm::wire

extern "C" int __real_SSL_write(SSL* ssl, const void* data, int size);

extern "C" int __wrap_SSL_write(SSL* ssl, const void* data, int size) {
  using qhsm::wire::kLengthPrefix;
  const qhsm::ByteView record(static_cast<const std::uint8_t*>(data),
                              static_cast<std::size_t>(size));
  const auto lie = qhsm::wire::lie_for(record.subspan(std::min(kLengthPrefix, record.size())));
  if (!lie) return __real_SSL_write(ssl, data, size);
  qhsm::Bytes framed;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    framed.push_back(static_cast<std::uint8_t>(lie->size() >> shift));
  }
  framed = qhsm::concat({framed, lie->expose()});
  return __real_SSL_write(ssl, framed.data(), static_cast<int>(framed.size())) > 0 ? size : -1;
}
