// Real node processes, spoken to over the bare wire, so that a test can also say what the module
// never would.
#pragma once

#include <gtest/gtest.h>

#include <csignal>

#include "support/process.hpp"
#include "support/temp_dir.hpp"
#include "threshold/node/refused.hpp"
#include "threshold/node/task.hpp"
#include "threshold/protocol/creation.hpp"
#include "threshold/wire/channel.hpp"
#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/history.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::node {

using namespace wire;
using threshold::CertifiedRecord;
using threshold::NodeId;
using threshold::NodeSet;

// Generous, since only a failing test waits so long.
inline constexpr auto kPatience = 60s;

bool eventually(const std::function<bool()>& holds);

struct Actor {
  Actor() : Actor(Identity::generate()) {}
  explicit Actor(Identity own) : tls(std::make_shared<Identity>(std::move(own))) {}
  const Identity& identity() const { return tls.identity(); }
  const IdentityKey& key() const { return identity().key(); }

  TlsContext tls;
};

// A connection that waits.
class Line {
 public:
  Line(const Actor& actor, const NodeEntry& node);

  Channel& channel() { return channel_; }
  SecretBytes next();
  // Whether the node ends the connection, rather than the test's patience running out.
  bool is_dropped();

  template <class Request>
  Tag send(const Request& request) {
    channel_.send(encode_request(++tag_, request).expose());
    return tag_;
  }
  // Throws Refused.
  template <class Reply>
  Reply answer() {
    const SecretBytes message = next();
    return read_body<Reply>(accepted(message));
  }
  template <class Request>
  typename Request::Reply ask(const Request& request) {
    send(request);
    return answer<typename Request::Reply>();
  }
  // "ok", or the name of the reason for the refusal.
  std::string verdict();
  template <class Request>
  std::string verdict(const Request& request) {
    send(request);
    return verdict();
  }

 private:
  static Envelope accepted(const SecretBytes& message);

  Channel channel_;
  Tag tag_ = 0;
};

// Nodes are numbered in the order they were added. Both admins must sign; alice and bob are
// clients.
class Cluster : public testing::Test {
 protected:
  using Edit = std::function<void(GroupFile&)>;
  ~Cluster() override;

  void found(unsigned k, unsigned n, const Edit& edit = {});
  // Makes a folder, and returns the entry for a group file.
  NodeEntry add_node();
  void join(NodeId node);
  void start(NodeId node, const std::vector<std::string>& options = {});
  int stop(NodeId node, int signal = SIGTERM);
  std::string folder(NodeId node) const { return dir / ("node" + std::to_string(node)); }
  pid_t pid(NodeId node) const { return processes_.at(node).pid(); }
  static Bytes custodian_seed(NodeId node);

  Line line(const Actor& actor, NodeId node) { return {actor, entries_.at(node - 1)}; }
  Line observe(NodeId node) { return line(*observer, node); }
  Status status(NodeId node) { return observe(node).ask(GetStatus{}); }
  std::vector<AuditEntry> audit(NodeId node, std::string_view action);

  // Signed, but not yet part of `history`.
  GroupFile successor(const Edit& edit);
  void install(const Edit& edit, const NodeSet& nodes);
  Order order(Action action, std::vector<ItemId> keys = {});
  void sign(Order& draft);

  // These are alice's.
  CertifiedRecord generate(Curve curve, const threshold::Uses& uses = {.sign = true});
  CertifiedRecord import(const KeyPair& pair, const threshold::Uses& uses = {.sign = true});
  std::string note(NodeId node, const ItemId& key, NoteKind kind, std::string_view text = {});
  std::optional<KeyInfo> find(NodeId node, const ItemId& key);
  bool is_in_state(NodeId node, const ItemId& key, KeyState state);
  // Whether these nodes sign with an RSA key, as checked with its public half.
  bool signs_rsa(const ItemId& key, const NodeSet& nodes);
  // Whether one node gives its share of an RSA operation.
  std::string rsa_verdict(const Actor& actor, NodeId node, const CertifiedRecord& key);

  static const KeyPair& rsa_pair();

  test::TempDir dir;
  Actor admin, second_admin, alice, bob;
  std::optional<Actor> observer;
  std::optional<History> history;

 private:
  CertifiedRecord create(const threshold::Creation& creation);

  std::vector<NodeEntry> entries_;
  std::map<NodeId, test::Child> processes_;
};

}  // namespace qhsm::node
