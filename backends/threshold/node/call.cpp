#include "threshold/node/call.hpp"

#include <fmt/core.h>

namespace qhsm::node {
namespace {

bool is_our_fault(const Error& error) {
  constexpr std::array<CK_RV, 9> kCodes{
      CKR_DEVICE_ERROR,    CKR_DEVICE_MEMORY,         CKR_DEVICE_REMOVED,
      CKR_FUNCTION_FAILED, CKR_GENERAL_ERROR,         CKR_HOST_MEMORY,
      CKR_PIN_LOCKED,      CKR_TOKEN_WRITE_PROTECTED, CKR_USER_NOT_LOGGED_IN};
  return std::ranges::find(kCodes, error.rv()) != kCodes.end();
}

}  // namespace

Reason reason_for(threshold::Check check) {
  using threshold::Check;
  switch (check) {
    case Check::use_not_allowed:
    case Check::not_authorised:
      return Reason::not_granted;
    case Check::busy:
    case Check::not_set_up:
      return Reason::busy;
    case Check::unknown_item:
      return Reason::unknown_key;
    case Check::superseded:
    case Check::unknown_group:
      return Reason::stale;
    case Check::timeout:
    case Check::nonce_expired:
    case Check::rolled_back:
      return Reason::failed;
    default:
      return Reason::invalid;
  }
}

Call::Call(Core& core, Slot slot, std::shared_ptr<Session> session, wire::Tag tag)
    : core_(core),
      slot_(std::move(slot)),
      session_(std::move(session)),
      tag_(tag),
      policy_(core.authority.policy()) {}

const Party& Call::party() const {
  const Party* party = policy_->find(peer());
  refuse_unless(party != nullptr, Reason::not_granted, "this identity has been revoked");
  return *party;
}

std::uint64_t Call::generation() const { return core_.authority.policy()->history().generation(); }

void Call::send(const SecretBytes& message) { slot_.connection()->send(message.expose()); }

void Call::refuse(const wire::Refusal& refusal) {
  ++core_.counters.refusals.at(static_cast<std::size_t>(refusal.reason));
  // These two are part of ordinary life.
  if (refusal.reason != Reason::stale && refusal.reason != Reason::busy) {
    core_.audit.record_refusal(policy_->name_of(peer()),
                               fmt::format("{}: {}", name_of(refusal.reason), refusal.text));
  }
  send(wire::encode(wire::Kind::refusal, tag_, generation(), refusal));
}

void Call::attempt(const Task& step) {
  try {
    step();
  } catch (const Refused& refused) {
    refuse({.reason = refused.reason, .text = refused.what(), .records = refused.records});
  } catch (const threshold::Abort& abort) {
    refuse({.reason = reason_for(abort.check()), .text = abort.what()});
  } catch (const MalformedCbor& error) {
    refuse({.reason = Reason::invalid, .text = error.what()});
  } catch (const Error& error) {
    if (is_our_fault(error)) log(Severity::error, error.what());
    refuse({.reason = is_our_fault(error) ? Reason::failed : Reason::invalid,
            .text = error.what(),
            .rv = static_cast<std::uint32_t>(error.rv())});
  } catch (const std::exception& error) {
    log(Severity::error, error.what());
    refuse({.reason = Reason::failed, .text = error.what()});
  }
}

}  // namespace qhsm::node
