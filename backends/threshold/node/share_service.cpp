#include "threshold/node/share_service.hpp"

#include "crypto/hedge.hpp"
#include "threshold/node/gate.hpp"
#include "threshold/protocol/ecdh.hpp"
#include "threshold/protocol/rsa.hpp"

namespace qhsm::node {
namespace {

// A pair costs little more than one. Past four, a pass only keeps its first request waiting.
constexpr std::size_t kLeastBatch = 2;
constexpr std::size_t kMostBatch = 4;

wire::Share share_of(const threshold::Holding& used, const Digest& named, SecretBytes value) {
  wire::Share share{.record = used.hash, .value = std::move(value)};
  if (named != used.hash) share.other = used;
  return share;
}

}  // namespace

ShareService::ShareService(Core& core, Router& router) : core_(core) {
  router.add(kClient, this, &ShareService::rsa);
  router.add(kClient, this, &ShareService::frost_commit);
  router.add(kClient, this, &ShareService::frost_sign);
  router.add(kClient, this, &ShareService::ecdh);
}

void ShareService::rsa(const CallPtr& call, wire::RsaShare& request) {
  const Key key = usable_key(core_, *call, request.key);
  threshold::check_rsa_input(*key.share, request.input);
  commit_use(core_, *call, key, Use::rsa, key.share->members->k, audit_digest(request.input));
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back({call, key.share, std::move(request)});
  }
  // Requests that have already arrived are read first, and so join this one's pass.
  core_.loop.defer([this] { run_rsa_batch(); });
}

std::vector<ShareService::WaitingRsa> ShareService::take_rsa_batch() {
  std::vector<WaitingRsa> batch;
  const std::scoped_lock lock(mutex_);
  const std::size_t free_threads = core_.threads - busy_threads_;
  const std::size_t size =
      std::clamp((waiting_.size() + free_threads - 1) / free_threads, kLeastBatch, kMostBatch);
  for (; batch.size() < size && !waiting_.empty(); waiting_.pop_front()) {
    batch.push_back(std::move(waiting_.front()));
  }
  return batch;
}

void ShareService::run_rsa_batch() {
  std::vector<WaitingRsa> batch = take_rsa_batch();
  if (batch.empty()) return;
  ++busy_threads_;
  const OnExit done([this] { --busy_threads_; });
  ++core_.counters.rsa_passes;
  // Only neighbours of one size share a pass.
  std::ranges::sort(batch, {}, [](const WaitingRsa& each) { return each.request.input.size(); });
  std::vector<threshold::RsaJob> jobs;
  jobs.reserve(batch.size());
  for (const WaitingRsa& each : batch) jobs.push_back({each.share.get(), each.request.input});
  std::exception_ptr failure;
  try {
    threshold::apply_rsa_shares(jobs);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const WaitingRsa& each = batch[i];
    each.call->attempt([&] {
      if (failure) std::rethrow_exception(failure);
      each.call->reply(share_of(*each.share, each.request.record, SecretBytes(jobs[i].result)));
    });
  }
}

void ShareService::frost_commit(const CallPtr& call, wire::FrostCommit& request) {
  const Key key = usable_key(core_, *call, request.key);
  threshold::FrostNonces nonces(key.share, std::move(request.signers), request.message,
                                frost_clocks(), hedge);
  const wire::Share share = share_of(*key.share, request.record, SecretBytes(nonces.commitment()));
  call->session().keep(
      {call->tag(), std::move(nonces), audit_digest(request.message), call->take_charge()});
  call->reply(share);
}

void ShareService::frost_sign(const CallPtr& call, wire::FrostSign& request) {
  std::optional<Session::FrostRound> round = call->session().take(request.round_one);
  refuse_unless(round.has_value(), Reason::failed,
                "the nonces are spent, have expired or belong to another connection");
  threshold::FrostCommitments commitments;
  for (const wire::SignerCommitment& each : request.commitments) {
    threshold::insist(commitments.size() < threshold::kMaxNodes &&
                          commitments.emplace(each.node, each.commitment).second,
                      threshold::Check::node_set);
  }
  const threshold::HoldingPtr share = round->nonces.key();
  // The key may have been retired, or its grant withdrawn, since round one.
  const Key key = usable_key(core_, *call, share->record.id);
  commit_use(core_, *call, key, Use::eddsa, share->members->k, round->message_digest);
  const threshold::FrostShare value =
      threshold::frost_sign(std::move(round->nonces), commitments, frost_clocks());
  call->reply(share_of(*share, share->hash, SecretBytes(value)));
}

void ShareService::ecdh(const CallPtr& call, wire::EcdhShare& request) {
  const Key key = usable_key(core_, *call, request.key);
  refuse_unless(key.uses.agree, Reason::not_granted, "the key was not made for key agreement");
  commit_use(core_, *call, key, Use::ecdh, key.share->members->k, audit_digest(request.peer));
  call->reply(share_of(*key.share, request.record,
                       threshold::answer_ecdh(*key.share, request.peer, hedge)));
}

}  // namespace qhsm::node
