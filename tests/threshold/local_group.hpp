// Real nodes on this machine, as children of the test, so that none can outlive it.
#pragma once

#include <map>
#include <optional>

#include "support/command_line.hpp"
#include "support/temp_dir.hpp"

namespace qhsm::test {

// Throws unless `condition` comes true within a minute.
void eventually(const char* what, const std::function<bool()>& condition);

struct Shape {
  unsigned nodes = 3;
  unsigned threshold = 2;
  unsigned epoch_seconds = 300;
  bool unix_sockets = false;
};

class LocalGroup {
 public:
  explicit LocalGroup(const Shape& shape);
  ~LocalGroup();

  std::string path(const std::string& name) const { return dir_ / ("group/" + name); }
  std::string file() const { return path("group.toml"); }
  std::string folder(unsigned node) const { return path("node" + std::to_string(node)); }

  // For `qhsm token init`. The default timeout is one that a busy test machine stays within.
  Words token_options(bool enrol = true, const std::string& timeout = "60") const;
  // The words of `qhsm group COMMAND FILE MORE...`, and the same with the admin's key.
  Words command(const std::string& name, const Words& more = {}) const;
  Words signed_command(const std::string& name, const Words& more = {}) const;

  // In place of the running node, if there is one. faulty_node.cpp lists the faults.
  void start(unsigned node, const std::string& fault = "");
  void await_all() const;
  void crash(unsigned node);
  void signal(unsigned node, int signal) const;

  // Makes a node that is in no group yet, on a Unix socket. Returns it as --add takes it.
  std::string make_node(unsigned node) const;
  void join(unsigned node, const std::string& change_file);

 private:
  TempDir dir_;
  Shape shape_;
  std::map<unsigned, Child> running_;
};

}  // namespace qhsm::test
