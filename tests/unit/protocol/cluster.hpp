// Members of a group in one process, with a virtual clock, disks and a network that tests control.
#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "threshold/protocol/creation.hpp"
#include "threshold/protocol/member.hpp"

namespace qhsm::threshold::test {

// All of a test's randomness, which each Cluster seeds anew.
std::mt19937_64& generator();
void seeded_random(std::string_view operation, ByteView secret,
                   std::initializer_list<ByteView> inputs, MutableBytes out);
Bytes some_bytes(std::size_t size);
bool chance(double probability);

inline constexpr IdentityKey kClient{0xC1};
inline constexpr Uses kAllUses{.sign = true, .decrypt = true, .agree = true};
inline constexpr Millis kNever = Millis{1} << 40;
inline const Bytes kOrder{'o', 'k'};

struct Packet {
  unsigned from = 0;  // Machines, which are numbered from 1 as they are added.
  unsigned to = 0;
  Bytes bytes;
  std::optional<Digest> epoch;
  Millis delay = 0;
};

class Cluster;

class Machine final : public Driver {
 public:
  using Disk = std::map<Bytes, Bytes>;
  struct Outcome {
    std::optional<Failure> failure;
    HoldingPtr key;
  };

  Machine(Cluster& cluster, unsigned number);

  // Loses all but the disk.
  void restart();
  // Calls the member, unless the machine is down; a crash in the call restarts it.
  void call(const std::function<void(Member&)>& action);
  HoldingPtr holding(const ItemId& id) const;
  bool has_stored(const Record& record) const;
  bool complained(Check check, const std::optional<IdentityKey>& culprit) const;

  void send(const IdentityKey& to, SecretBytes message, std::optional<Digest> epoch) override;
  void store(std::span<const Row> rows) override;
  void serve(const ItemId& id, HoldingPtr holding) override;
  Signature sign(ByteView text) override;
  bool authorises(ByteView order, Ceremony, const Membership&) override;
  void finished(Ticket ticket, const std::optional<Failure>& failure, HoldingPtr key) override;
  void trouble(const Failure& failure) override { troubles.push_back(failure); }
  Bytes note(const ItemId& id) override { return notes[id]; }
  void adopt(const ItemId& id, std::span<const Bytes> given) override;

  IdentityKey identity{};
  std::unique_ptr<Member> member;
  Disk disk;
  std::map<ItemId, HoldingPtr> served;
  std::map<ItemId, Bytes> notes;
  std::map<Ticket, Outcome> outcomes;
  std::vector<Failure> troubles;
  bool down = false;
  bool disk_full = false;
  std::int64_t clock_offset = 0;
  // It crashes at that effect from now: before a message, or before or after a write.
  std::optional<unsigned> crash_in;
  unsigned crashes = 0;
  std::size_t rows_written = 0;

 private:
  void maybe_crash();

  Cluster& cluster_;
  unsigned number_;
  std::array<std::uint8_t, 64> signing_key_{};
};

struct ClusterOptions {
  std::uint64_t seed = 1;
  Millis epoch = kNever;
  std::size_t batch = kMaxBatch;
  bool set_up = true;
};

class Cluster {
 public:
  Cluster(unsigned k, unsigned n, const ClusterOptions& options = {});

  Machine& machine(unsigned number) { return *machines.at(number - 1); }
  Machine& machine(const IdentityKey& identity);
  // By its number in the newest membership.
  Machine& node(NodeId node) { return machine(members().identity(node)); }
  const Membership& members() const { return *history.back(); }
  // The next generation, which every machine learns of. It adds the machines that are new.
  void regroup(unsigned k, const std::vector<unsigned>& numbers);

  void post(Packet packet);
  void post_untapped(Packet packet);
  // Delivers a message at once, and returns what the receiver sends while it handles it.
  std::vector<Packet> inject(unsigned from, unsigned to, const CeremonyMessage& message);
  void run(Millis duration);
  bool run_until(const std::function<bool()>& done, Millis limit = 60'000);
  // Until all the newest members serve one epoch record.
  void await_set_up();

  // These return the first failure that any node reports.
  std::optional<Failure> create(const Creation& creation, const IdentityKey& client = kClient);
  std::optional<Failure> refresh(unsigned by = 1, Millis patience = 30'000);
  std::optional<Failure> reshare(unsigned by = 1, Millis patience = 30'000);
  std::optional<Failure> restore(unsigned by, const std::vector<StandIn>& stand_ins);
  // These throw if they fail.
  ItemId import(const KeyPair& pair, const Uses& uses = kAllUses);
  ItemId generate(Curve curve, const Uses& uses = kAllUses);

  HoldingPtr holding(NodeId number, const ItemId& id) { return node(number).holding(id); }
  HoldingPtr epoch(NodeId number) { return holding(number, members().committee()); }
  // Whether all the newest members serve the same version of it, under their membership.
  bool agree_on(const ItemId& id);

  ClusterOptions options;
  Millis now = 1'800'000'000'000;
  std::vector<std::unique_ptr<Machine>> machines;
  std::vector<MembershipPtr> history;
  // Sees each packet as it is sent, may change it, and returns false to drop it.
  std::function<bool(Packet&)> tap;
  std::function<void(Machine&, const HoldingPtr&)> on_serve;

 private:
  std::optional<Failure> carry_out(unsigned by, Ceremony kind, Millis patience,
                                   const std::vector<StandIn>& stand_ins = {});
  void deliver_due();

  std::multimap<Millis, Packet> in_flight_;
  Ticket tickets_ = 0;
};

// A tap that lets `edit` change each message of one type on its way from a machine; with `to`, only
// on its way to that one.
template <class Message>
std::function<bool(Packet&)> editing(unsigned from, const std::function<void(Message&)>& edit,
                                     unsigned to = 0) {
  return [=](Packet& packet) {
    if (packet.from != from || (to != 0 && packet.to != to)) return true;
    CeremonyMessage message = decode_ceremony_message(packet.bytes);
    if (auto* body = std::get_if<Message>(&message)) {
      edit(*body);
      packet.bytes = to_bytes(encode(message).expose());
    }
    return true;
  };
}

template <class Message>
bool is(const Packet& packet) {
  return packet.bytes.at(1) == CeremonyMessage(Message{}).index();
}

// The check that `action` fails, and whom it names.
using Verdict = std::optional<std::pair<Check, NodeId>>;
Verdict verdict_of(const std::function<void()>& action);
inline Verdict fails(Check check, NodeId culprit = 0) { return std::pair(check, culprit); }

}  // namespace qhsm::threshold::test

namespace qhsm::threshold {
inline void PrintTo(Check check, std::ostream* out) { *out << describe(check); }
inline void PrintTo(const Failure& failure, std::ostream* out) { *out << failure.text; }
}  // namespace qhsm::threshold
