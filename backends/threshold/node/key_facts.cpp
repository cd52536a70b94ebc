#include "threshold/node/key_facts.hpp"

namespace qhsm::node {
namespace {

using wire::Action;
using wire::NoteKind;

bool is_valid(const wire::KeyNote& note, NoteKind kind, const Key& key, Millis now) {
  const std::size_t room = kind == NoteKind::describe ? wire::kMaxDescriptionSize : 0;
  return note.key == key.id && note.kind == kind && note.description.size() <= room &&
         note.time <= now + wire::kMaxClockSkew && is_by(note, key.owner);
}

bool is_valid(const wire::Order& order, Action action, const Key& key, const wire::History& history,
              Millis now, OrderAge accepted) {
  const threshold::MembershipPtr members = history.find(order.group);
  if (!members || order.action != action ||
      std::ranges::find(order.keys, key.id) == order.keys.end()) {
    return false;
  }
  // An order from before a restore must not erase the restored key.
  if (action == Action::purge && key.share &&
      key.share->record.version.generation > members->generation) {
    return false;
  }
  try {
    wire::check_order(order, history.at(members->generation));
    if (accepted == OrderAge::lapsed_too) return order.issued <= now + wire::kMaxClockSkew;
    wire::check_order_time(order, now);
  } catch (const Error&) {
    return false;
  }
  return count_endorsements(order, history.newest()) >= history.newest().quorum;
}

}  // namespace

std::vector<std::string> merge_facts(wire::KeyFacts& facts, const wire::KeyFacts& told,
                                     const Key& key, const wire::History& history, Millis now,
                                     OrderAge accepted) {
  std::vector<std::string> taken;
  const auto take_note = [&](auto member, NoteKind kind, const char* name) {
    const std::optional<wire::KeyNote>& note = told.*member;
    std::optional<wire::KeyNote>& own = facts.*member;
    if (!note || (own && (kind == NoteKind::keep || own->time >= note->time))) return;
    if (!is_valid(*note, kind, key, now)) return;
    own = note;
    taken.emplace_back(name);
  };
  const auto take_order = [&](auto member, Action action) {
    const std::optional<wire::Order>& order = told.*member;
    std::optional<wire::Order>& own = facts.*member;
    if (!order || (own && own->issued >= order->issued)) return;
    if (!is_valid(*order, action, key, history, now, accepted)) return;
    own = order;
    taken.emplace_back(name_of(action));
  };
  take_note(&wire::KeyFacts::kept, NoteKind::keep, "keep");
  take_note(&wire::KeyFacts::described, NoteKind::describe, "describe");
  take_note(&wire::KeyFacts::destroyed, NoteKind::destroy, "retire");
  take_order(&wire::KeyFacts::unretired, Action::unretire);
  take_order(&wire::KeyFacts::purged, Action::purge);
  return taken;
}

bool must_be_erased(const Key& key) {
  if (!key.held() || !key.facts) return false;
  return key.facts->purged || (key.uses.temporary && !key.facts->kept && key.facts->destroyed);
}

}  // namespace qhsm::node
