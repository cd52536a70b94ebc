// Locks and transactions: it runs the code of Store's methods on a view that is up to date.
#pragma once

#include <mutex>

#include "store/store_file.hpp"
#include "store/update.hpp"

namespace qhsm::store {

class Engine {
 public:
  using Lock = std::unique_lock<std::recursive_mutex>;

  explicit Engine(const std::filesystem::path& path) : file_(path) {}

  // All else, except what StoreFile allows to any thread, needs this lock.
  Lock lock() { return Lock(mutex_); }
  StoreFile& file() { return file_; }
  View& view() { return view_; }

  // These touch only the stamp if nothing has changed.
  View& current_view();
  View& current_view_with_catalog();
  View& logged_in_view();

  // These take the lock themselves, and wipe the stack after `body`. Reading may nest in either.
  void reading(const std::function<void(View&, Connection&)>& body);
  // Commits what `body` has changed through the Update, if anything.
  void writing(const std::function<void(Update&)>& body, Access access = Access::write);
  // For a write that the caller can do without: a failure is only logged, unless the PIN is locked.
  void try_writing(std::string_view aim, const std::function<void(Update&)>& body,
                   Access access = Access::write);
  // Runs `body` with `other` as the view.
  void viewing(View& other, const std::function<void()>& body);

  std::optional<Record> read(RecordId id);
  // Inside writing().
  Update& update();

 private:
  void transaction(Access access, const std::function<void()>& body);

  std::recursive_mutex mutex_;
  StoreFile file_;
  View view_;
  bool in_transaction_ = false;
  Update* update_ = nullptr;
};

}  // namespace qhsm::store
