// What comes from other machines.
#include "crypto/hedge.hpp"
#include "fuzz/targets.hpp"
#include "threshold/protocol/creation.hpp"
#include "threshold/protocol/peer_message.hpp"
#include "threshold/protocol/proposal.hpp"
#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/peer_messages.hpp"
#include "threshold/wire/share_messages.hpp"
#include "threshold/wire/text_files.hpp"
#include "threshold/wire/whole_messages.hpp"

namespace qhsm::fuzz {
namespace {

using namespace wire;

// Each value has one encoding, or hashes and signatures over it would be ambiguous.
template <class Body>
void read_as(ByteView input) {
  const auto body = from_cbor<Body>(input);
  invariant(same_bytes(to_cbor(body), input));
}

threshold::Creation sample_creation(const KeySpec& spec) {
  const threshold::Membership members{.k = 2, .nodes = std::vector<IdentityKey>(3)};
  return threshold::split_key(members, {}, {.sign = true}, generate_key_pair(spec), 1, hedge);
}

threshold::CertifiedRecord record_of(const threshold::Creation& made) {
  return {made.expected, {}, std::make_shared<threshold::Certificate>()};
}

template <class Body>
Body sample() {
  Body body{};
  if constexpr (requires { body.epoch.record; }) {
    body.epoch = record_of(sample_creation({{KeyType::ec, Curve::p256}}));
  }
  return body;
}

// The first byte chooses the type of the body.
template <class... Bodies>
struct AnyOf {
  static void read(ByteView input) {
    constexpr void (*kReaders[])(ByteView) = {read_as<Bodies>...};
    require(!input.empty(), CKR_DATA_INVALID, "empty");
    if (input[0] >= sizeof...(Bodies)) return (void)open_envelope(input);
    kReaders[input[0]](input.subspan(1));
  }
  static std::vector<Bytes> seeds() {
    std::uint8_t index = 0;
    std::vector<Bytes> all{concat({Bytes{index++}, to_cbor(sample<Bodies>())})...};
    all.push_back(to_bytes(encode_request(1, GetStatus{}).expose()));
    // Some bodies are not valid while they are empty.
    std::erase_if(all, [](const Bytes& seed) { return !accepts({read}, seed); });
    return all;
  }
};

using Messages =
    AnyOf<Refusal, Status, OfferGroupFiles, SubmitOrder, BackupPart, GetBackup, LoadBackup,
          AuditPage, ReadAudit, EpochProof, GetRecord, OfferRecords, CreateKey, KeyNote, KeyList,
          ListKeys, ProveEpoch, wire::CeremonyMessage, SignerRound, News, Gossip, Share, RsaShare,
          EcdsaShare, FrostCommit, FrostSign, EcdhShare, GenerateWhole, ImportWhole, UseWhole>;

void read_ceremony(ByteView input) {
  const threshold::CeremonyMessage message = threshold::decode_ceremony_message(input);
  if (const auto* proposing = std::get_if<threshold::ProposeMessage>(&message)) {
    threshold::decode_proposal(proposing->proposal);
  }
}

std::vector<Bytes> ceremonies() {
  using namespace threshold;
  std::vector<Bytes> seeds;
  const auto add = [&](const threshold::CeremonyMessage& message) {
    seeds.push_back(to_bytes(encode(message).expose()));
  };
  add(VoteMessage{});
  add(AskMessage{});
  add(ObjectMessage{});
  for (const KeySpec& spec :
       {KeySpec{{.exponent = {1, 0, 1}}, 1024}, KeySpec{{KeyType::ec, Curve::p256}}}) {
    const Creation made = sample_creation(spec);
    add(ProposeMessage{to_bytes(decode_creation_request(made.requests[0].expose()).proposal)});
    add(RecordsMessage{{record_of(made)}});
  }
  return seeds;
}

void read_group_file(ByteView input) {
  const std::vector<GroupFile> files = parse_group(text_of(input));
  invariant(hash_of(parse_group(format_group(files)).back()) == hash_of(files.back()));
}

std::vector<Bytes> group_files() {
  GroupFile file = first_group_file("fuzz");
  const Identity admin = Identity::generate();
  file.k = 2;
  for (const char* address : {"127.0.0.1:1", "unix:/a"}) {
    file.nodes.push_back({address, Identity::generate().key()});
  }
  file.admins.push_back({"admin", admin.key()});
  file.clients.push_back({.name = "web", .key = Identity::generate().key(), .quota = Quota{5}});
  endorse(file, admin);
  GroupFile next = successor_of(file, 1);
  endorse(next, admin);
  return {to_bytes(bytes_of(format_group(std::vector{file}))),
          to_bytes(bytes_of(format_group(std::vector{file, next})))};
}

}  // namespace

const Target kMessages{Messages::read, Messages::seeds};
const Target kCeremonies{read_ceremony, ceremonies};
const Target kGroupFiles{read_group_file, group_files};

}  // namespace qhsm::fuzz
