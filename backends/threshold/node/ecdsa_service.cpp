#include "threshold/node/ecdsa_service.hpp"

#include "threshold/node/gate.hpp"
#include "threshold/protocol/ecdsa.hpp"

namespace qhsm::node {
namespace {

constexpr auto kRunTime = 5s;
constexpr std::size_t kMaxRoundSize = 512;
constexpr std::size_t kMaxEarlyPerPeer = 8192;

}  // namespace

struct EcdsaService::Run {
  Digest context{};
  Digest record{};
  Digest epoch{};
  threshold::MembershipPtr members;
  threshold::NodeSet signers;
  Instant deadline;

  std::mutex mutex;
  // Both are empty once the run is over.
  std::optional<threshold::EcdsaSigner> signer;
  CallPtr call;
};

EcdsaService::EcdsaService(Core& core, Router& router, Peers& peers) : core_(core), peers_(peers) {
  router.add(kClient, this, &EcdsaService::begin);
  router.add(kNode, this, &EcdsaService::receive);
  core.loop.every(250ms, [this] { expire(); });
}

void EcdsaService::begin(const CallPtr& call, wire::EcdsaShare& request) {
  const Key key = usable_key(core_, *call, request.key);
  const threshold::HoldingPtr epoch = core_.keys.epoch(key.share->members->committee());
  refuse_unless(epoch != nullptr, Reason::busy, "the key's nodes have no epoch record yet");
  if (request.record != key.share->hash || request.epoch != epoch->hash) {
    throw Refused(Reason::stale, "this node serves other versions", {*key.share, *epoch});
  }
  const auto run = std::make_shared<Run>();
  run->signer.emplace(key.share, *epoch,
                      threshold::EcdsaRequest{request.signers, request.id, request.h});
  commit_use(core_, *call, key, Use::ecdsa, 2 * key.share->members->k - 1, request.h);
  run->context = run->signer->context();
  run->record = request.record;
  run->epoch = request.epoch;
  run->members = key.share->members;
  run->signers = std::move(request.signers);
  run->deadline = Clock::now() + kRunTime;
  run->call = call;
  const Bytes first = run->signer->first_message();

  std::vector<Round> early;
  {
    const std::scoped_lock lock(mutex_);
    refuse_unless(runs_.emplace(run->context, run).second, Reason::busy,
                  "the same request is already running");
    if (const auto found = early_.find(run->context); found != early_.end()) {
      early = take_early(found);
    }
  }
  tell_signers(*run, first);
  for (const Round& round : early) advance(*run, round);
}

void EcdsaService::receive(const CallPtr& call, wire::SignerRound& message) {
  const std::optional<Digest> epoch = call->session().proven_epoch();
  threshold::insist(epoch.has_value(), threshold::Check::epoch_proof);
  threshold::insist(message.content.size() <= kMaxRoundSize, threshold::Check::message_size);
  const Digest context = threshold::ecdsa_context_of(message.content);
  Round round{call->peer(), *epoch, std::move(message.content)};
  std::shared_ptr<Run> run;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = runs_.find(context);
    if (found == runs_.end()) {
      std::size_t& count = early_counts_[round.sender];
      if (count == kMaxEarlyPerPeer) return;
      ++count;
      Early& early = early_.try_emplace(context, Early{Clock::now() + kRunTime}).first->second;
      early.rounds.push_back(std::move(round));
      return;
    }
    run = found->second;
  }
  advance(*run, round);
}

std::vector<EcdsaService::Round> EcdsaService::take_early(std::map<Digest, Early>::iterator early) {
  std::vector<Round> rounds = std::move(early->second.rounds);
  early_.erase(early);
  for (const Round& round : rounds) --early_counts_[round.sender];
  return rounds;
}

void EcdsaService::advance(Run& run, const Round& round) {
  const std::optional<threshold::NodeId> sender = run.members->number_of(round.sender);
  if (round.epoch != run.epoch || !sender || !std::ranges::binary_search(run.signers, *sender)) {
    return;
  }
  const std::scoped_lock run_lock(run.mutex);
  if (!run.signer) return;
  threshold::EcdsaSigner::Step step;
  std::optional<std::string> failure;
  try {
    step = run.signer->receive(*sender, round.content);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (!step.to_signers.empty()) tell_signers(run, step.to_signers);
  if (!failure && step.to_client.empty()) return;

  const CallPtr call = finish(run);
  if (failure) {
    call->refuse({.reason = Reason::failed, .text = *failure});
  } else {
    call->reply(wire::Share{
        .record = run.record, .epoch = run.epoch, .value = SecretBytes(step.to_client)});
  }
}

CallPtr EcdsaService::finish(Run& run) {
  run.signer.reset();
  const std::scoped_lock lock(mutex_);
  runs_.erase(run.context);
  return std::move(run.call);
}

void EcdsaService::tell_signers(const Run& run, const Bytes& content) {
  const SecretBytes message = wire::encode_request(0, wire::SignerRound{content});
  for (const threshold::NodeId signer : run.signers) {
    const IdentityKey& identity = run.members->identity(signer);
    if (identity != core_.self()) peers_.send(identity, run.epoch, message.expose());
  }
}

void EcdsaService::expire() {
  const Instant now = Clock::now();
  std::vector<std::shared_ptr<Run>> late;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [context, run] : runs_) {
      if (run->deadline < now) late.push_back(run);
    }
    for (auto each = early_.begin(); each != early_.end();) {
      if (const auto early = each++; early->second.deadline < now) take_early(early);
    }
  }
  for (const std::shared_ptr<Run>& run : late) {
    const std::scoped_lock run_lock(run->mutex);
    if (!run->signer) continue;
    finish(*run)->refuse({.reason = Reason::failed, .text = "not all the other signers took part"});
  }
}

}  // namespace qhsm::node
