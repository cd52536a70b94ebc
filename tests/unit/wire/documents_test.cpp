#include <gtest/gtest.h>

#include "support/expect_rv.hpp"
#include "threshold/wire/codec.hpp"
#include "threshold/wire/history.hpp"
#include "threshold/wire/key_file.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::wire {
namespace {

using test::rv_of;

constexpr Millis kNow = 1'900'000'000'123;

Identity identity(std::uint8_t number) { return Identity(Bytes(kSeedSize, number)); }

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

template <class Document>
Document signed_by(Document document, std::initializer_list<std::uint8_t> admins) {
  for (const std::uint8_t admin : admins) endorse(document, identity(admin));
  return document;
}

// Admins 1 to 3, of whom two must sign.
GroupFile first_file() {
  GroupFile file{.name = "a \"group\"\n\\ né", .id = {9}, .k = 2, .quorum = 2};
  for (std::uint8_t i = 1; i <= 3; ++i) {
    file.admins.push_back({"admin", identity(i).key()});
    file.nodes.push_back({"host:740" + std::to_string(i), identity(10 + i).key()});
  }
  file.nodes[0].custodian = custodian_key_of(Bytes(kSeedSize, 5));
  file.clients = {
      {"web", identity(20).key(), false, {identity(21).key()}, {ItemId{1}}, {{10, 60}}}};
  file.key_quotas = {{std::nullopt, {100, 1}}, {ItemId{1}, {2, 3600}}};
  return signed_by(file, {1, 2});
}

History first_history() { return History(std::vector{first_file()}); }
bool extend(History& history, const GroupFile& file) { return history.extend({&file, 1}); }

TEST(GroupFile, HashNeverChanges) {
  EXPECT_EQ(to_hex(hash_of(first_file())).substr(0, 32), "673ae72d49e1624eb43e5b399306d69e");
}

TEST(GroupFile, SurvivesTomlAsEditorsSaveIt) {
  const std::vector files{first_file(), signed_by(successor_of(first_file(), kNow), {2, 3})};
  const std::string text = format_group(files);
  const std::string id = to_hex(files[0].admins[0].key);
  std::string upper = id;
  std::ranges::transform(id, upper.begin(), [](char digit) { return std::toupper(digit); });
  for (const std::string& saved : {text, replaced(text, "\n", "\r\n"), "\xef\xbb\xbf" + text,
                                   "\n\n# A note\n" + text + "\n\n", replaced(text, id, upper)}) {
    EXPECT_EQ(to_cbor(parse_group(saved)), to_cbor(files));
  }
  EXPECT_EQ(History(parse_group(text)).generation(), 2U);
}

TEST(GroupFile, ParserNamesTheFault) {
  const std::string text = format_group(std::vector{first_file()});
  const auto fault = [&](std::string_view from, std::string_view to) {
    return error_of([&] { parse_group(replaced(text, from, to)); });
  };
  EXPECT_EQ(fault("epoch_seconds", "epoch_secs"), "line 8: 'epoch_secs' is not known here");
  EXPECT_EQ(fault("threshold = 2", "threshold = -2"),
            "line 6: 'threshold' must be a whole number from 0 to 4294967295");
  EXPECT_EQ(fault("id = \"09", "id = \""), "line 4: 'id' must have 64 hex digits");
  EXPECT_EQ(fault("quorum = 2", ""), "line 1: 'quorum' is missing");
  EXPECT_TRUE(fault("quorum = 2", "quorum 2").starts_with("line 7: "));
  EXPECT_TRUE(fault("qhsm group 1", "qhsm group 2").starts_with("it is no group file"));
  EXPECT_EQ(error_of([] { parse_group("\xff\xfe#"); }), "the file is in UTF-16: save it as UTF-8");
  EXPECT_EQ(rv_of([] { parse_group("a = " + std::string(100000, '[')); }), CKR_DATA_INVALID);
  std::string dotted;
  for (int i = 0; i < 200000; ++i) dotted += "a.";
  EXPECT_EQ(rv_of([&] { parse_group(dotted + "a = 1"); }), CKR_DATA_INVALID);
}

TEST(GroupFile, NonsenseIsRefused) {
  const std::vector<std::function<void(GroupFile&)>> edits{
      [](GroupFile& f) { f.k = 1; },
      [](GroupFile& f) { f.k = 4; },
      [](GroupFile& f) { f.quorum = 0; },
      [](GroupFile& f) { f.quorum = 4; },
      [](GroupFile& f) { f.epoch_seconds = 0; },
      [](GroupFile& f) { f.name = "\xff"; },
      [](GroupFile& f) { f.nodes[1].address = "nowhere"; },
      [](GroupFile& f) { f.nodes[1].address = f.nodes[0].address; },
      [](GroupFile& f) { f.nodes[1].identity = f.nodes[0].identity; },
      [](GroupFile& f) { f.admins[1].key = f.admins[0].key; },
      [](GroupFile& f) { f.clients[0].key = f.admins[0].key; },
      [](GroupFile& f) { f.clients[0].quota = Quota{1, 60}; },
      [](GroupFile& f) { f.key_quotas[0].key = ItemId{1}; },
  };
  check_group_file(first_file());
  for (std::size_t i = 0; i < edits.size(); ++i) {
    GroupFile file = first_file();
    edits[i](file);
    EXPECT_EQ(rv_of([&] { check_group_file(file); }), CKR_DATA_INVALID) << i;
  }
}

TEST(History, TakesOnlyWhatThePreviousAdminsHaveSigned) {
  History history = first_history();
  const GroupFile draft = successor_of(history.newest(), kNow);
  GroupFile usurping = draft;
  usurping.admins = {{"thief", identity(66).key()}};
  usurping.quorum = 1;
  GroupFile doubled = signed_by(draft, {1});
  doubled.signatures.push_back(doubled.signatures[0]);
  GroupFile edited = signed_by(draft, {1, 2});
  edited.clients[0].may_create = true;
  GroupFile skipping = draft;
  skipping.generation = 3;
  GroupFile unlinked = draft;
  unlinked.previous[0] ^= 1;
  GroupFile foreign = draft;
  foreign.id[0] ^= 1;
  for (const GroupFile& bad :
       {draft, signed_by(draft, {1, 66}), signed_by(usurping, {66}), doubled, edited,
        signed_by(skipping, {1, 2}), signed_by(unlinked, {1, 2}), signed_by(foreign, {1, 2})}) {
    EXPECT_EQ(rv_of([&] { extend(history, bad); }), CKR_DATA_INVALID);
    EXPECT_EQ(history.generation(), 1U);
  }
  EXPECT_TRUE(extend(history, signed_by(draft, {1, 3})));
  EXPECT_FALSE(extend(history, signed_by(draft, {2, 3})));
  EXPECT_EQ(error_of([&] { extend(history, signed_by(usurping, {1, 2})); }),
            "generation 2 of the group file differs from the one that has been accepted");
}

TEST(History, ExtendsByAllOrNone) {
  History history = first_history();
  const GroupFile second = signed_by(successor_of(history.newest(), kNow), {1, 2});
  EXPECT_EQ(rv_of([&] { history.extend(std::vector{second, successor_of(second, kNow)}); }),
            CKR_DATA_INVALID);
  EXPECT_EQ(history.generation(), 1U);
}

TEST(History, CommitteeLastsWhileNodesAndThresholdDo) {
  History history = first_history();
  const auto since_after = [&](const std::function<void(GroupFile&)>& edit) {
    GroupFile next = successor_of(history.newest(), kNow);
    edit(next);
    extend(history, signed_by(next, {1, 2}));
    return history.membership()->since;
  };
  EXPECT_EQ(since_after([](GroupFile& f) { f.nodes[0].address = "moved:1"; }), 1U);
  EXPECT_EQ(since_after([](GroupFile& f) { f.k = 3; }), 3U);
  EXPECT_EQ(since_after([](GroupFile& f) { f.clients.clear(); }), 3U);
  EXPECT_EQ(since_after([](GroupFile& f) { std::swap(f.nodes[0], f.nodes[1]); }), 5U);
  EXPECT_EQ(history.find_node(identity(11).key())->address, "moved:1");
  EXPECT_EQ(history.find(hash_of(first_file()))->generation, 1U);
}

TEST(Order, IsSignedOfflineByOneAdminAfterAnother) {
  Order order = draft_order(Action::restore, first_file(), kNow, 60'000);
  order.stand_ins = {{identity(11).key(), identity(12).key()}};
  const std::string once = format_order(signed_by(order, {1}));
  EXPECT_EQ(error_of([&] { check_order(parse_order(once), first_file()); }),
            "the order has 1 valid signatures of admins and needs 2");
  const Order twice = parse_order(format_order(signed_by(parse_order(once), {3})));
  check_order(twice, first_file());
  EXPECT_EQ(hash_of(twice), hash_of(order));
}

TEST(Order, CountsOnlyAsSignedAndWhileInForce) {
  Order draft = draft_order(Action::unretire, first_file(), kNow, 60'000);
  draft.keys = {ItemId{1}};
  const std::vector<std::function<void(Order&)>> edits{
      [](Order& o) { o.action = Action::purge; }, [](Order& o) { o.keys[0][0] = 2; },
      [](Order& o) { ++o.expires; }, [](Order& o) { o.nonce[0] ^= 1; },
      [](Order& o) { o.signatures[1] = o.signatures[0]; }};
  for (const auto& edit : edits) {
    Order order = signed_by(draft, {1, 2});
    check_order(order, first_file());
    edit(order);
    EXPECT_EQ(rv_of([&] { check_order(order, first_file()); }), CKR_DATA_INVALID);
  }
  EXPECT_EQ(error_of([&] { check_order(signed_by(draft, {1, 2}), successor_of(first_file(), 0)); }),
            "the order is not for generation 2 of this group");
  check_order_time(draft, kNow + 59'999);
  EXPECT_EQ(rv_of([&] { check_order_time(draft, kNow + 60'000); }), CKR_DATA_INVALID);
  EXPECT_EQ(rv_of([&] { check_order_time(draft, kNow - kMaxClockSkew - 1); }), CKR_DATA_INVALID);
}

TEST(KeyNote, IsBoundToItsOwnerKeyAndKind) {
  const KeyNote note = make_note(identity(1), ItemId{1}, NoteKind::keep);
  EXPECT_TRUE(is_by(note, identity(1).key()));
  EXPECT_FALSE(is_by(note, identity(2).key()));
  KeyNote other = note;
  other.kind = NoteKind::destroy;
  EXPECT_FALSE(is_by(other, identity(1).key()));
  other = note;
  other.key[0] = 2;
  EXPECT_FALSE(is_by(other, identity(1).key()));
  EXPECT_GT(make_note(identity(1), ItemId{1}, NoteKind::keep).time, note.time);
}

TEST(KeyFile, IsReadAsPeopleSaveIt) {
  const Bytes seed(kSeedSize, 0xab);
  const std::string line(text_of(format_key_file(KeyFileKind::admin, seed).expose()));
  const auto parse = [](KeyFileKind kind, const std::string& text) {
    return to_bytes(parse_key_file(kind, bytes_of(text)).expose());
  };
  for (const std::string& saved :
       {line, replaced(line, "\n", ""), "\xef\xbb\xbfmy key\r\n\r\n" + replaced(line, "\n", "\r\n"),
        replaced(replaced(line, "ab", "AB"), "qhsm-admin", "QHSM-ADMIN")}) {
    EXPECT_EQ(parse(KeyFileKind::admin, saved), seed);
  }
  EXPECT_EQ(error_of([&] { parse(KeyFileKind::custodian, line); }),
            "it is an admin key, not a custodian key");
  for (const std::string& bad : {line.substr(0, 60), replaced(line, "\n", "ab"), std::string()}) {
    EXPECT_EQ(rv_of([&] { parse(KeyFileKind::admin, bad); }), CKR_DATA_INVALID);
  }
}

TEST(Backup, OpensOnlyWholeAndForItsCustodian) {
  const Bytes seed(kSeedSize, 5);
  const Bytes file = format_backup(
      {.keys = 1, .parts = {seal_for_custodian(custodian_key_of(seed), bytes_of("shares"))}});
  EXPECT_EQ(text_of(file).find("shares"), std::string::npos);
  Bytes sealed = parse_backup(file).parts.at(0);
  EXPECT_EQ(text_of(open_as_custodian(seed, sealed).expose()), "shares");
  EXPECT_EQ(rv_of([&] { open_as_custodian(Bytes(kSeedSize, 6), sealed); }),
            CKR_ENCRYPTED_DATA_INVALID);
  sealed.back() ^= 1;
  EXPECT_EQ(rv_of([&] { open_as_custodian(seed, sealed); }), CKR_ENCRYPTED_DATA_INVALID);
  EXPECT_EQ(rv_of([&] { parse_backup(ByteView(file).first(file.size() - 1)); }), CKR_DATA_INVALID);
}

}  // namespace
}  // namespace qhsm::wire
