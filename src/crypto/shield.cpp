#include "crypto/shield.hpp"

#include <atomic>
#include <chrono>
#include <list>
#include <mutex>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/fork.hpp"
#include "base/log.hpp"
#include "base/occupancy.hpp"
#include "base/owned.hpp"
#include "crypto/cache_key.hpp"

namespace qhsm {

// There is room for two sealed forms, so that the next can be written while readers use this one.
struct Shielded::Entry {
  std::size_t size;
  std::uint64_t generation;
  Bytes forms;
  std::list<Entry>::iterator place;

  MutableBytes form(std::size_t side) {
    return MutableBytes(forms).subspan(side * (forms.size() / 2), forms.size() / 2);
  }
};

namespace {

using Entry = Shielded::Entry;
using namespace std::chrono_literals;

// A key lasts longer in a large cache, so that replacing it stays under 1% of one core.
constexpr auto kKeyLife = 1s;
constexpr auto kKeyLifePerEntry = 200us;

constinit std::atomic<std::uint64_t> generation;

class Cache {
 public:
  static Cache& instance() {
    static Cache& cache = *new Cache;  // Never destroyed: a host may call from an exit handler.
    return cache;
  }

  [[gnu::noinline]] Entry* add(ByteView secret) {
    std::list<Entry> one(1);
    Entry& entry = one.front();
    entry.size = secret.size();
    entry.forms.resize(2 * (CacheKey::kOverhead + secret.size()));
    entry.place = one.begin();

    const std::lock_guard lock(mutex_);
    // A forked child never seals under its parent's key, since both would count the same serials.
    while (epoch_ == nullptr || inherited_) replace_key();
    const Epoch& epoch = *epoch_;
    entry.generation = epoch.generation;
    epoch.key.seal(++serial_, secret, entry.form(epoch.side));
    entries_.splice(entries_.end(), one);
    return &entry;
  }

  void remove(Entry& entry) {
    const std::lock_guard lock(mutex_);
    wipe(entry.forms);
    entries_.erase(entry.place);
  }

  void open(Entry& entry, MutableBytes out) {
    if (coarse_now() >= due_.load(std::memory_order_relaxed)) replace_aged_key();
    {
      readers_.enter();
      const OnExit leave([this] { readers_.leave(); });
      const Epoch* epoch = epoch_;
      require(epoch != nullptr && epoch->generation == entry.generation, CKR_USER_NOT_LOGGED_IN,
              "the keys in memory were wiped; log in again");
      if (epoch->key.open(entry.form(epoch->side), out)) return;
    }
    const std::lock_guard lock(mutex_);
    if (entry.generation == generation) wipe_all();
    fail(CKR_DEVICE_ERROR, "a key in memory was corrupted, so all were wiped; log in again");
  }

  ByteView stored_form(Entry& entry) const {
    const Epoch* epoch = epoch_;
    return entry.form(epoch != nullptr ? epoch->side : 0);
  }

 private:
  struct Epoch {
    CacheKey key;
    std::size_t side;
    std::uint64_t generation;
  };

  Cache() {
    on_fork({.before = [] { instance().mutex_.lock(); },
             .in_parent = [] { instance().mutex_.unlock(); },
             .in_child = [] { instance().start_in_child(); }});
  }

  void start_in_child() {
    readers_.reset();
    inherited_ = true;
    due_ = 0ns;
    mutex_.unlock();
  }

  void replace_aged_key() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || coarse_now() < due_.load()) return;
    due_ = coarse_now() + kKeyLife;
    try {
      replace_key();
    } catch (const std::exception&) {
      log(Severity::warning, "could not replace the cache key; will try again");
    }
  }

  // The rest run under the mutex.
  void replace_key() {
    const WipeScope wipe_stack;
    std::unique_ptr<const Epoch> next = reseal_all();
    if (next == nullptr) return wipe_all();
    const std::size_t old_side = 1 - next->side;
    publish(std::move(next));
    for (Entry& entry : entries_) wipe(entry.form(old_side));
    inherited_ = false;
    due_ = coarse_now() + kKeyLife + kKeyLifePerEntry * std::ssize(entries_);
  }

  // Null if an entry is corrupt.
  [[gnu::noinline]] std::unique_ptr<const Epoch> reseal_all() {
    const Epoch* old = epoch_;
    std::unique_ptr<const Epoch> next(
        new Epoch{.side = old != nullptr ? 1 - old->side : 0, .generation = generation});
    SecretBytes plain;
    for (Entry& entry : entries_) {
      if (old == nullptr || entry.generation != old->generation) continue;
      plain.resize(entry.size);
      if (!old->key.open(entry.form(old->side), plain.expose_for_write())) return nullptr;
      next->key.seal(++serial_, plain.expose(), entry.form(next->side));
    }
    return next;
  }

  void publish(std::unique_ptr<const Epoch> next) {
    const std::unique_ptr<const Epoch> old(epoch_.exchange(next.release()));
    readers_.wait();
  }

  void wipe_all() {
    ++generation;
    publish(nullptr);
    for (Entry& entry : entries_) wipe(entry.forms);
    log(Severity::error, "a key in memory was corrupted, so all keys in memory were wiped");
  }

  // Read by every opening, and written about once a second.
  std::atomic<const Epoch*> epoch_ = nullptr;
  std::atomic<std::chrono::nanoseconds> due_ = 0ns;
  Occupancy readers_;  // An old key is kept until all who might have seen it are done.

  alignas(64) std::mutex mutex_;
  std::list<Entry> entries_;
  std::uint64_t serial_ = 0;
  bool inherited_ = false;
};

}  // namespace

Shielded::Shielded(ByteView secret) {
  if (secret.empty()) return;
  const WipeScope wipe_stack(WipeScope::kShallow);
  entry_.reset(Cache::instance().add(secret));
}

void Shielded::Remove::operator()(Entry* entry) const noexcept { Cache::instance().remove(*entry); }

std::size_t Shielded::size() const { return entry_ ? entry_->size : 0; }

void Shielded::open_into(MutableBytes out) const {
  require(out.size() == size(), CKR_GENERAL_ERROR, "a shielded secret has an unexpected size");
  if (entry_) Cache::instance().open(*entry_, out);
}

SecretBytes Shielded::open() const {
  SecretBytes secret(size());
  open_into(secret.expose_for_write());
  return secret;
}

ByteView Shielded::stored_form() const {
  return entry_ ? Cache::instance().stored_form(*entry_) : ByteView();
}

Unshielded::Unshielded(const Shielded& shielded) {
  if (shielded.size() <= small_.size()) {
    bytes_ = MutableBytes(small_).first(shielded.size());
  } else {
    large_ = SecretBytes(shielded.size());
    bytes_ = large_.expose_for_write();
  }
  shielded.open_into(bytes_);
}

std::uint64_t shield_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace qhsm
