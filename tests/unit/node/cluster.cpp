#include "cluster.hpp"

#include <poll.h>

#include <thread>

#include "crypto/hedge.hpp"
#include "crypto/public_operations.hpp"
#include "threshold/node/directory.hpp"
#include "threshold/protocol/rsa.hpp"

namespace qhsm::node {
namespace {

Bytes block_for(const PublicKey& key) {
  Bytes block(key.modulus.size(), 0x5a);
  block[0] = 0;
  return block;
}

}  // namespace

bool eventually(const std::function<bool()>& holds) {
  for (const Instant end = Clock::now() + kPatience; Clock::now() < end;) {
    try {
      if (holds()) return true;
    } catch (const ChannelError&) {  // NOLINT(bugprone-empty-catch): the node may be starting.
    }
    std::this_thread::sleep_for(30ms);
  }
  return false;
}

Line::Line(const Actor& actor, const NodeEntry& node)
    : channel_(Channel::connect(actor.tls, resolve(node.address), node.identity)) {}

SecretBytes Line::next() {
  for (const Instant end = Clock::now() + kPatience; Clock::now() < end;) {
    if (auto message = channel_.receive()) return std::move(*message);
    pollfd wanted{channel_.fd(),
                  static_cast<short>(POLLIN | (channel_.wants_write() ? POLLOUT : 0))};
    poll(&wanted, 1, 1000);
  }
  throw std::runtime_error("the node did not answer");
}

bool Line::is_dropped() try {
  for (;;) next();
} catch (const ChannelError&) {
  return true;
} catch (const std::runtime_error&) {
  return false;
}

Envelope Line::accepted(const SecretBytes& message) {
  const Envelope envelope = open_envelope(message.expose());
  if (envelope.kind == Kind::reply) return envelope;
  auto refusal = read_body<Refusal>(envelope);
  throw Refused(refusal.reason, refusal.text, std::move(refusal.records));
}

std::string Line::verdict() try {
  accepted(next());
  return "ok";
} catch (const Refused& refused) {
  return std::string(name_of(refused.reason));
}

Cluster::~Cluster() {
  for (auto& [node, process] : processes_) {
    EXPECT_EQ(process.kill(SIGTERM), 0) << "node " << node << " did not stop cleanly";
  }
  if (HasFailure() && std::filesystem::exists(dir / "log")) {
    std::cerr << test::read_file(dir / "log");
  }
}

Bytes Cluster::custodian_seed(NodeId node) {
  return Bytes(kSeedSize, static_cast<std::uint8_t>(node));
}

NodeEntry Cluster::add_node() {
  const auto node = static_cast<NodeId>(entries_.size() + 1);
  entries_.push_back({"unix:" + folder(node) + "/socket", create_node({folder(node)}).identity,
                      custodian_key_of(custodian_seed(node))});
  return entries_.back();
}

void Cluster::join(NodeId node) { join_group({folder(node)}, history->files_after(0)); }

void Cluster::found(unsigned k, unsigned n, const Edit& edit) {
  GroupFile file = first_group_file("test");
  file.k = k;
  file.quorum = 2;
  file.admins = {{"one", admin.key()}, {"two", second_admin.key()}};
  file.clients = {{"alice", alice.key()}, {"bob", bob.key()}};
  for (NodeId node = 1; node <= n; ++node) file.nodes.push_back(add_node());
  if (edit) edit(file);
  entries_ = file.nodes;
  endorse(file, admin.identity());
  endorse(file, second_admin.identity());
  history.emplace(std::vector{file});
  observer.emplace(observer_of(file));
  for (NodeId node = 1; node <= n; ++node) {
    join(node);
    start(node);
  }
  for (NodeId node = 1; node <= n; ++node) {
    if (!eventually([&] { return status(node).set_up; })) throw std::runtime_error("no set-up");
  }
}

void Cluster::start(NodeId node, const std::vector<std::string>& options) {
  std::vector<std::string> command{test::required_env("QHSM_TEST_NODE"), "serve", folder(node),
                                   "--threads", "2"};
  command.insert(command.end(), options.begin(), options.end());
  processes_.emplace(node, test::Child::spawn(command, dir / "log"));
  if (!eventually([&] { return status(node).started != 0; })) throw std::runtime_error("no start");
}

int Cluster::stop(NodeId node, int signal) {
  return processes_.extract(node).mapped().kill(signal);
}

std::vector<AuditEntry> Cluster::audit(NodeId node, std::string_view action) {
  AuditPage page = line(admin, node).ask(ReadAudit{});
  EXPECT_TRUE(page.problems.empty());
  std::erase_if(page.entries, [&](const AuditEntry& entry) { return entry.action != action; });
  return page.entries;
}

GroupFile Cluster::successor(const Edit& edit) {
  GroupFile file = successor_of(history->newest(), unix_time_ms());
  edit(file);
  endorse(file, admin.identity());
  endorse(file, second_admin.identity());
  return file;
}

void Cluster::install(const Edit& edit, const NodeSet& nodes) {
  const std::vector files{successor(edit)};
  history->extend(files);
  for (const NodeId node : nodes) observe(node).ask(OfferGroupFiles{files});
}

Order Cluster::order(Action action, std::vector<ItemId> keys) {
  // Notes made in quick succession run a little ahead of the clock.
  Order draft = draft_order(action, history->newest(), unix_time_ms() + 20, 600'000);
  draft.keys = std::move(keys);
  sign(draft);
  std::this_thread::sleep_for(25ms);
  return draft;
}

void Cluster::sign(Order& draft) {
  endorse(draft, admin.identity());
  endorse(draft, second_admin.identity());
}

CertifiedRecord Cluster::create(const threshold::Creation& creation) {
  std::vector<Line> lines;
  for (const NodeEntry& node : history->newest().nodes) {
    const SecretBytes& request = creation.requests.at(lines.size());
    Line& to_node = lines.emplace_back(alice, node);
    to_node.ask(GetStatus{});  // Or the others would wait for this one's handshake.
    to_node.send(CreateKey{request.clone()});
  }
  CertifiedRecord key;
  for (Line& each : lines) key = each.answer<CertifiedRecord>();
  creation.accept(key, *history->membership());
  return key;
}

CertifiedRecord Cluster::generate(Curve curve, const threshold::Uses& uses) {
  return create(
      propose_key(*history->membership(), alice.key(), uses, curve, unix_time_ms(), hedge));
}

CertifiedRecord Cluster::import(const KeyPair& pair, const threshold::Uses& uses) {
  return create(split_key(*history->membership(), alice.key(), uses, pair, unix_time_ms(), hedge));
}

std::string Cluster::note(NodeId node, const ItemId& key, NoteKind kind, std::string_view text) {
  return line(alice, node).verdict(make_note(alice.identity(), key, kind, bytes_of(text)));
}

std::optional<KeyInfo> Cluster::find(NodeId node, const ItemId& key) {
  for (KeyInfo& info : line(alice, node).ask(ListKeys{}).keys) {
    if (info.id == key) return std::move(info);
  }
  return std::nullopt;
}

bool Cluster::is_in_state(NodeId node, const ItemId& key, KeyState state) {
  const std::optional<KeyInfo> info = find(node, key);
  return info && info->state == state;
}

bool Cluster::signs_rsa(const ItemId& id, const NodeSet& nodes) {
  const CertifiedRecord key = line(alice, nodes.front()).ask(GetRecord{id});
  const threshold::Membership& members = *history->find(key.record.group);
  verify(key, members);
  const PublicKey& public_key = key.record.key().public_key;
  const Bytes block = block_for(public_key);
  const threshold::RsaCombiner combiner(key.record.key(), members);
  const threshold::RsaInput input = combiner.to_sign(block);
  threshold::RsaCombiner::Replies replies;
  NodeId number = 0;
  for (const NodeId node : nodes) {
    const Share share = line(alice, node).ask(RsaShare{id, key.hash, input.sent});
    if (share.record != key.hash) return false;
    number = members.number_of(entries_.at(node - 1).identity).value();
    replies[number] = to_bytes(share.value.expose());
  }
  Bytes signature(block.size());
  Bytes opened(block.size());
  return combiner.combine(input, replies, number, signature) &&
         PublicOperations(public_key).rsa(signature, opened) && opened == block;
}

std::string Cluster::rsa_verdict(const Actor& actor, NodeId node, const CertifiedRecord& key) {
  return line(actor, node)
      .verdict(RsaShare{key.record.id, key.hash, block_for(key.record.key().public_key)});
}

const KeyPair& Cluster::rsa_pair() {
  static const KeyPair pair = generate_key_pair({.domain = {.exponent = {1, 0, 1}}, .bits = 1024});
  return pair;
}

}  // namespace qhsm::node
