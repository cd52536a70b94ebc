// Linked with the real daemon, in front of OpenSSL: a node with the fault that QHSM_TEST_FAULT
// names, and honest in all else.
//
//   lie, lie-whole     spoils its shares of results, or the results of whole keys
//   dawdle             sends those shares 20 s late
//   refuse             says that it has refused what it has done
//   vanish             exits in the middle of a reshare
//   list-late          lists the keys late
//   list-retired       lists them all as retired
//   list-other-owner   lists them with another owner
#include <openssl/ssl.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "crypto/hedge.hpp"
#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::wire {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLengthPrefix = 4;
constexpr std::size_t kFrostCommitmentSize = 64;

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

// At random, since two liars who changed a result alike could cancel out.
void spoil(SecretBytes& result) {
  random_bytes("lie", result.expose_for_write().last(16).first(8));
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
  const auto answer = [&](const auto& body, Kind kind = Kind::reply) {
    return encode(kind, envelope.tag, envelope.generation, body);
  };
  if (fault_is("vanish")) vanish_once_resharing(envelope);
  if (fault_is("refuse") && as_reply<Done>(envelope)) {
    return answer(Refusal{.text = "never"}, Kind::refusal);
  }
  // FROST's first round is left alone, so that the lie is one that only verification finds.
  if (auto share = as_reply<Share>(envelope);
      share && (share->epoch || share->value.size() != kFrostCommitmentSize)) {
    if (fault_is("dawdle")) std::this_thread::sleep_for(20s);
    if (fault_is("lie")) spoil(share->value);
    return answer(*share);
  }
  if (auto result = as_reply<SecretBytes>(envelope); result && fault_is("lie-whole")) {
    spoil(*result);
    return answer(*result);
  }
  if (auto list = as_reply<KeyList>(envelope)) {
    if (fault_is("list-late")) std::this_thread::sleep_for(200ms);
    for (KeyInfo& key : list->keys) {
      if (fault_is("list-retired")) key.state = KeyState::retired;
      if (fault_is("list-other-owner")) key.owner = {};
    }
    return answer(*list);
  }
  return std::nullopt;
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
