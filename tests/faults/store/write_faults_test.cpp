// A fault at every step of every kind of write leaves the state before it or the state after it.
#include <sqlite3.h>

#include <set>

#include "faulty_disk.hpp"
#include "fixture.hpp"

namespace qhsm::store::test {
namespace {

const Credential kNewUser{Role::user, bytes_of("another pin")};
const Item kKey{"new", "sign", std::string(5000, 'k')};
constexpr RecordId kFirst = 3;

struct Operation {
  const char* name;
  // Either it changes an open store, or it makes one at `path`.
  void (*change)(Store& store) = nullptr;
  void (*make)(const std::string& path, const std::string& backup) = nullptr;
};

const Operation kOperations[] = {
    {"CreateStore", nullptr, [](auto& path, auto&) { Store::create(path, cheap_store()); }},
    {"Restore", nullptr, [](auto& path, auto& backup) { Store::restore(backup, path, kSo); }},
    {"Insert", [](Store& store) { insert(store, kKey); }},
    {"KeyPair",
     [](Store& store) {
       store.write([](Transaction& tx) {
         insert(tx, {"new", "verify", "", false});
         insert(tx, kKey);
         tx.audit({.action = "generate"});
       });
     }},
    {"Update", [](Store& store) { update(store, kFirst, kKey); }},
    {"Destroy", [](Store& store) { erase(store, kFirst); }},
    {"Rename", [](Store& store) { store.set_label("renamed"); }},
    {"PinChange", [](Store& store) { store.change_pin(kUser, kNewUser.pin); }},
    {"Rotation", [](Store& store) { store.rotate(); }},
    {"Reinitialise", [](Store& store) { store.reinitialise(kSo, "fresh"); }},
};

std::string content_of(Store& store) {
  const Header header = store.header();
  std::string state = header.label + ", generation " + std::to_string(header.generation);
  if (!store.refresh().role) return state + ", logged out";
  for (const auto& [id, item] : items_of(store)) {
    state += ", " + std::to_string(id) + " " + item.attributes() + " " +
             std::to_string(std::hash<std::string>()(item.secret));
  }
  for (const std::string& action : audit_actions(store)) state += ", " + action;
  return state;
}

// All that a new process can tell.
std::string state_at(const std::string& path) {
  if (!std::filesystem::exists(path)) return "absent";
  try {
    Store store(path);
    store.login(kSo);
    std::string content = content_of(store) + damage_in(store.check());
    const bool has_old_pin = rv_of([&] { store.verify_pin(kUser); }) == CKR_OK;
    if (has_old_pin || !store.header().has_user) return content;
    store.verify_pin(kNewUser);
    return content + ", new PIN";
  } catch (const Error& error) {
    return error.what();
  }
}

class WriteFaults : public testing::TestWithParam<Operation> {
 protected:
  WriteFaults() {
    Store::create(original, cheap_store());
    Store first(original);
    first.login(kUser);
    first.write([](Transaction& tx) {
      for (int i = 0; i < 4; ++i) insert(tx, {"old", "x", std::string(1500, 'o'), i % 2 == 0});
    });
    first.backup(backup);
    start_over();
    before = state_at(path);
    run();
    after = state_at(path);
    EXPECT_NE(before, after);
    store.reset();
  }

  void start_over() {
    store.reset();
    std::filesystem::remove(path);
    std::filesystem::remove(path + "-journal");
    if (GetParam().change == nullptr) return;
    std::filesystem::copy_file(original, path);
    store.emplace(path).login(kUser);
  }

  CK_RV run() {
    return rv_of([&] { store ? GetParam().change(*store) : GetParam().make(path, backup); });
  }

  // `fault` is told each step, and how many steps ago the chosen one was.
  void fail_each_step(CK_RV expected, const std::function<int(Step, int)>& fault) {
    int failures = 0;
    for (int chosen = 0, steps = 1; chosen < steps; ++chosen) {
      SCOPED_TRACE(chosen);
      FaultyDisk disk;
      start_over();
      const std::string seen_before = store ? content_of(*store) : "";
      steps = 0;
      bool committed = false;
      disk.before_step = [&](Step step) {
        const int error = fault(step, steps++ - chosen);
        committed |= step == Step::remove && error == SQLITE_OK;
        return error;
      };
      const CK_RV rv = run();
      disk.before_step = nullptr;
      const std::string state = state_at(path);
      if (rv != CKR_OK) {
        ++failures;
        EXPECT_EQ(rv, expected);
        // Only if the very last step fails, the sync of the folder, may the change have been made.
        if (state != after || !committed || steps != chosen + 1) {
          EXPECT_EQ(state, before);
          EXPECT_EQ(store ? content_of(*store) : "", seen_before);
          EXPECT_EQ(run(), CKR_OK);
        }
      }
      EXPECT_EQ(rv == CKR_OK ? state : state_at(path), after);
      store.reset();
    }
    EXPECT_GT(failures, 5);
  }

  struct States {
    std::set<std::string> during, acknowledged;
  };

  // The states that power cuts leave, at every step and after the last.
  States cut_power(bool ignoring_syncs) {
    FaultyDisk disk;
    disk.ignores_syncs = ignoring_syncs;
    start_over();
    std::mt19937 random(4);
    const TempDir copies;
    std::vector<std::string> cuts;
    const auto cut = [&](int times) {
      for (int i = 0; i < times; ++i) {
        disk.cut_power(path, cuts.emplace_back(copies / std::to_string(cuts.size())), random);
      }
    };
    disk.before_step = [&](Step step) {
      cut((step == Step::write ? 1 : 6) * (long_mode() ? 10 : 1));
      return SQLITE_OK;
    };
    EXPECT_EQ(run(), CKR_OK);
    disk.before_step = nullptr;
    EXPECT_EQ(disk.has_unsynced_writes(), ignoring_syncs);
    const std::size_t during = cuts.size();
    cut(8);
    store.reset();
    States states;
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      (i < during ? states.during : states.acknowledged).insert(state_at(cuts[i]));
    }
    return states;
  }

  const TempDir dir;
  const std::string original = dir / "original.db";
  const std::string backup = dir / "backup";
  const std::string path = std::filesystem::canonical(dir.path()) / "token.db";
  std::optional<Store> store;
  std::string before;
  std::string after;
};

TEST_P(WriteFaults, OneIoError) {
  fail_each_step(CKR_DEVICE_ERROR, [](Step, int since) { return since == 0 ? SQLITE_IOERR : 0; });
}

TEST_P(WriteFaults, IoErrorsThatAlsoFailTheRollback) {
  fail_each_step(CKR_DEVICE_ERROR, [](Step, int since) { return since >= 0 ? SQLITE_IOERR : 0; });
}

TEST_P(WriteFaults, FullDisk) {
  fail_each_step(CKR_DEVICE_MEMORY, [](Step step, int since) {
    return since >= 0 && step == Step::write ? SQLITE_FULL : 0;
  });
}

TEST_P(WriteFaults, PowerCut) {
  auto [during, acknowledged] = cut_power(false);
  EXPECT_EQ(acknowledged, std::set{after});
  during.erase(after);
  EXPECT_EQ(during, std::set{before});
}

INSTANTIATE_TEST_SUITE_P(Every, WriteFaults, testing::ValuesIn(kOperations),
                         [](const auto& info) { return info.param.name; });

using Control = WriteFaults;

TEST_P(Control, ADiskThatIgnoresSyncsDoesLoseWhatWasAcknowledged) {
  EXPECT_NE(cut_power(true).acknowledged, std::set{after});
}

INSTANTIATE_TEST_SUITE_P(Insert, Control, testing::Values(kOperations[2]));

}  // namespace
}  // namespace qhsm::store::test
