#include "threshold/node/whole_keys.hpp"

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "crypto/public_operations.hpp"
#include "threshold/node/catalogue.hpp"
#include "threshold/node/gate.hpp"

namespace qhsm::node {

struct WholeKeys::Stored {
  ItemId id{};
  IdentityKey owner{};
  threshold::Uses uses;
  HeldKey held;

  static auto fields(auto& m) {
    return std::tie(m.id, m.owner, m.uses, m.held.public_key, m.held.reference, m.held.padding_key);
  }
};

namespace {

constexpr std::size_t kPartBytes = std::size_t{4} << 20;

struct BackedUpKey {
  SecretBytes stored;
  Bytes facts;

  static auto fields(auto& m) { return std::tie(m.stored, m.facts); }
};

struct Part {
  unsigned format = 1;
  std::array<std::uint8_t, 32> group{};
  std::vector<BackedUpKey> keys;

  static auto fields(auto& m) { return std::tie(m.format, m.group, m.keys); }
};

struct OperationRow {
  bool threshold::Uses::* allowed;
  KeyUse key_use;
  Use use;
};
// In the order of wire::Operation.
constexpr std::array<OperationRow, 3> kOperations{
    {{&threshold::Uses::sign, KeyUse::sign, Use::sign},
     {&threshold::Uses::decrypt, KeyUse::decrypt, Use::decrypt},
     {&threshold::Uses::agree, KeyUse::agree, Use::agree}}};

KeyPolicy policy_of(const threshold::Uses& uses) {
  return {.sign = uses.sign, .decrypt = uses.decrypt, .agree = uses.agree};
}

// A PrivateKey relies on its caller for these checks, and here the input comes from outside.
Bytes checked_input(const PublicKey& key, wire::UseWhole& request) {
  if (request.operation == wire::Operation::agree) {
    PublicKey peer = key;
    peer.value = std::move(request.input);
    return checked_public_key(std::move(peer)).value;
  }
  if (key.type == KeyType::rsa) {
    require(request.input.size() == key.modulus.size() &&
                std::ranges::lexicographical_compare(request.input, key.modulus),
            CKR_DATA_INVALID, "an RSA block must be as long as the modulus, and below it");
  }
  return std::move(request.input);
}

}  // namespace

WholeKeys::WholeKeys(Core& core, Router& router, KeyLife& life)
    : core_(core), life_(life), holder_(core.opened.backend->connect(core.opened.backend_vault())) {
  core.rows.read(Table::whole_keys, [this](ByteView, ByteView value) {
    const auto stored = wire::from_cbor<Stored>(value);
    serve(stored);
    life_.arrived(stored.id);
  });
  router.add(kClient, core.helper, this, &WholeKeys::generate);
  router.add(kClient, core.helper, this, &WholeKeys::import);
  router.add(kClient, this, &WholeKeys::use);
}

void WholeKeys::serve(const Stored& stored) {
  const HeldKey& held = stored.held;
  WholeKey whole{held.public_key, holder_->open(held),
                 PublicOperations(held.public_key).signature_size()};
  if (!held.padding_key.empty()) whole.padding_key = Shielded(held.padding_key.expose());
  core_.keys.hold(stored.id, stored.owner, stored.uses,
                  std::make_shared<const WholeKey>(std::move(whole)));
}

void WholeKeys::generate(const CallPtr& call, wire::GenerateWhole& request) {
  commit_creation(core_, *call);
  admit(call, request.uses,
        holder_->generate({std::move(request.domain), request.bits}, policy_of(request.uses)));
}

void WholeKeys::import(const CallPtr& call, wire::ImportWhole& request) {
  commit_creation(core_, *call);
  CborReader in(request.pair.expose());
  KeyPair pair = read_key_pair(in);
  in.finish();
  admit(call, request.uses,
        holder_->import(checked_key_pair(std::move(pair)), policy_of(request.uses)));
}

void WholeKeys::admit(const CallPtr& call, const threshold::Uses& uses, HeldKey held) {
  Stored stored{.owner = call->peer(), .uses = uses, .held = std::move(held)};
  random_bytes("whole key id", stored.id);
  core_.rows.write({Table::whole_keys, to_bytes(stored.id), wire::to_secret_cbor(stored)});
  serve(stored);
  record_creation(core_, *call, stored.id, stored.held.public_key);
  call->reply(info_of(core_.keys.find(stored.id).value(), true));
}

void WholeKeys::use(const CallPtr& call, wire::UseWhole& request) {
  const Key key = usable_key(core_, *call, request.key);
  const PublicKey& public_key = key.whole->public_key;
  const OperationRow& row = kOperations.at(static_cast<std::size_t>(request.operation));
  refuse_unless(key.uses.*row.allowed &&
                    core_.opened.backend->offers(public_key.type, public_key.curve, row.key_use),
                Reason::not_granted, "the key was not made for this use");
  const Bytes input = checked_input(public_key, request);
  commit_use(core_, *call, key, row.use, 1, audit_digest(input));

  const PrivateKey& secret = *key.whole->key;
  if (row.key_use == KeyUse::agree) return call->reply(secret.agree(input));
  SecretBytes result(key.whole->signature_size);
  if (public_key.type == KeyType::rsa) {
    secret.rsa(row.key_use, input, result.expose_for_write());
  } else {
    secret.sign({input, request.context, request.prehashed}, result.expose_for_write());
  }
  call->reply(result);
}

void WholeKeys::erase(std::span<const ItemId> ids) {
  std::vector<Change> changes;
  std::vector<Stored> erased;
  for (const ItemId& id : ids) {
    if (const std::optional<SecretBytes> row = core_.rows.find(Table::whole_keys, id)) {
      erased.push_back(wire::from_cbor<Stored>(row->expose()));
      changes.push_back({Table::whole_keys, to_bytes(id), std::nullopt});
    }
  }
  core_.rows.write(std::move(changes));
  for (const Stored& each : erased) life_.departed(each.id);
  for (const Stored& each : erased) holder_->destroy(each.held);
}

void WholeKeys::carry_out(const wire::Order& order, Done done) {
  refuse_unless(order.action == wire::Action::restore, Reason::invalid,
                "whole keys have no shares to renew: move them by a backup and a restore");
  // Loading the backup has done all of it.
  core_.keeper.post([done = std::move(done)] { done(std::nullopt); });
}

threshold::Backup WholeKeys::backup() {
  std::vector<ItemId> ids;
  core_.keys.for_each({}, [&](const Key& key, Millis) {
    if (key.held()) ids.push_back(key.id);
    return true;
  });
  threshold::Backup backup{.keys = ids.size()};
  digest(Hash::sha512, wire::labelled("qhsm whole backup 1", ids), backup.contents);
  Part part{.group = core_.authority.policy()->file().id};
  std::size_t size = 0;
  for (const ItemId& id : ids) {
    if (size >= kPartBytes) {
      backup.parts.push_back(wire::to_secret_cbor(part));
      part.keys.clear();
      size = 0;
    }
    part.keys.push_back({core_.rows.find(Table::whole_keys, id).value(), life_.bequest(id)});
    size += part.keys.back().stored.size() + part.keys.back().facts.size();
  }
  backup.parts.push_back(wire::to_secret_cbor(part));
  return backup;
}

void WholeKeys::load_backup(const wire::Order&, ByteView encoded) {
  auto part = wire::from_cbor<Part>(encoded);
  refuse_unless(part.format == 1 && part.group == core_.authority.policy()->file().id,
                Reason::invalid, "the backup is of another group, or a later release has made it");
  std::vector<Stored> restored;
  std::vector<Change> changes;
  for (BackedUpKey& each : part.keys) {
    auto stored = wire::from_cbor<Stored>(each.stored.expose());
    if (const auto present = core_.keys.find(stored.id); present && present->held()) continue;
    holder_->open(stored.held);  // A row that cannot be opened would stop the next start.
    life_.inherit(stored.id, {&each.facts, 1});
    changes.push_back({Table::whole_keys, to_bytes(stored.id), std::move(each.stored)});
    restored.push_back(std::move(stored));
  }
  core_.rows.write(std::move(changes));
  for (const Stored& stored : restored) {
    serve(stored);
    life_.arrived(stored.id);
  }
}

void WholeKeys::report(wire::Status& status) { status.set_up = true; }

}  // namespace qhsm::node
