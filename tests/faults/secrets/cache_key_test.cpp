// Where the module keeps its cache key, and what it does when that key is damaged.
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "base/owned.hpp"
#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

struct Mapping {
  MutableBytes bytes;
  bool is_secret = false;
  bool is_locked = false;
};

// The one writable mapping that is kept out of core dumps.
Mapping cache_key_mapping() {
  std::vector<Mapping> found;
  Mapping mapping;
  std::ifstream maps("/proc/self/smaps");
  for (std::string line; std::getline(maps, line);) {
    void *start = nullptr, *end = nullptr;
    const auto has = [&](const char* word) { return line.find(word) != std::string::npos; };
    if (sscanf(line.c_str(), "%p-%p ", &start, &end) == 2) {
      mapping = {{static_cast<CK_BYTE*>(start), static_cast<CK_BYTE*>(end)}, has("secretmem")};
    } else if (line.starts_with("VmFlags:") && has(" wr") && has(" dd") && !has(" dp")) {
      mapping.is_locked = has(" lo");
      found.push_back(mapping);
    }
  }
  if (found.size() != 1) throw std::runtime_error(std::to_string(found.size()) + " cache keys");
  return found.front();
}

// As systemd's SystemCallFilter does.
void kill_on_memfd_secret() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_secret, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(rules), rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    throw std::runtime_error("cannot filter system calls");
  }
}

void forbid_locked_memory() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_MEMLOCK, &none);
  // Root ignores the limit until it gives up CAP_IPC_LOCK.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  sets[0].effective &= ~(1U << CAP_IPC_LOCK);
  syscall(SYS_capset, &header, sets.data());
}

class CacheKey : public ModuleTest {
 protected:
  void SetUp() override {
    ModuleTest::SetUp();
    key = session.generate_on_curve("ED25519", {{CKA_TOKEN, true}}).private_key;
    signature = sign();
  }

  Bytes sign() const { return session.sign(mechanism(CKM_EDDSA), key, bytes_of("text")); }
  bool signs_without_secret_memory() const {
    return sign() == signature && !cache_key_mapping().is_secret;
  }

  CK_OBJECT_HANDLE key = 0;
  Bytes signature;
};

TEST_F(CacheKey, IsAsWellHiddenAsTheKernelAllows) {
  const bool available = prctl(PR_GET_SECCOMP) == 0 &&
                         FileDescriptor(static_cast<int>(syscall(SYS_memfd_secret, O_CLOEXEC)));
  const Mapping mapping = cache_key_mapping();
  EXPECT_EQ(mapping.is_secret, available);
  EXPECT_TRUE(mapping.is_secret || mapping.is_locked);
  const FileDescriptor memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  char byte = 0;
  EXPECT_EQ(pread(memory.get(), &byte, 1, reinterpret_cast<off_t>(mapping.bytes.data())),
            available ? -1 : 1);
}

TEST_F(CacheKey, IsReplacedAfterASecond) {
  const Bytes before = to_bytes(cache_key_mapping().bytes);
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  EXPECT_EQ(sign(), signature);
  EXPECT_NE(to_bytes(cache_key_mapping().bytes), before);
}

TEST_F(CacheKey, DamageLogsOutAndLosesNoStoredKey) {
  for (CK_BYTE& byte : cache_key_mapping().bytes) byte ^= 1;
  EXPECT_THROW(sign(), std::runtime_error);
  EXPECT_NE(home.log().find("corrupted"), std::string::npos);
  CK_SESSION_INFO info;
  ASSERT_OK(p11().C_GetSessionInfo(session, &info));
  EXPECT_EQ(info.state, CKS_RW_PUBLIC_SESSION);

  ASSERT_OK(session.login());
  key = session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).at(0);
  EXPECT_EQ(sign(), signature);
}

// A child replaces its parent's key at once, under whatever limits it has by then.
TEST_F(CacheKey, IsLockedWhereSecretMemoryIsForbidden) {
  Child child([&] {
    kill_on_memfd_secret();
    return signs_without_secret_memory() && cache_key_mapping().is_locked ? 0 : 1;
  });
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(sign(), signature);
}

TEST_F(CacheKey, IsStillKeptOutOfDumpsWhereNothingMayBeLocked) {
  Child child([&] {
    forbid_locked_memory();
    return signs_without_secret_memory() && !cache_key_mapping().is_locked ? 0 : 1;
  });
  EXPECT_EQ(child.wait(), 0);
}

}  // namespace
}  // namespace qhsm::test
