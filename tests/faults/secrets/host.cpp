#include "host.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

namespace qhsm::test {
namespace {

void* map_shared(std::size_t size) {
  p11();  // Loaded before the fork, so that its functions have the same addresses in both.
  return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

std::array<FileDescriptor, 2> make_line() {
  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

// A signal makes the kernel write every register to memory, where a dump finds it. It gets a stack
// of its own, so as not to cover up what the module left on the real one.
void spill_registers_on(int signal) {
  static std::array<char, 1 << 16> stack;
  const stack_t place{.ss_sp = stack.data(), .ss_size = stack.size()};
  sigaltstack(&place, nullptr);
  struct sigaction action{};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_ONSTACK;
  sigaction(signal, &action, nullptr);
}

}  // namespace

struct Host::Shared {
  Function function;
  std::array<CK_ULONG, 8> arguments;
  CK_RV result;
  std::array<CK_BYTE, 1 << 17> space;
};

Host::Host(const std::string& modexp)
    : shared_(static_cast<Shared*>(map_shared(sizeof(Shared)))),
      line_(make_line()),
      child_([&] { return serve(modexp); }) {
  line_[1] = {};
}

Host::~Host() { munmap(shared_, sizeof(Shared)); }

int Host::serve(const std::string& modexp) {
  setenv("QHSM_MODEXP", modexp.c_str(), 1);
  prctl(PR_SET_PTRACER, getppid());  // For gcore, which is the test's child and not our ancestor.
  spill_registers_on(SIGUSR1);
  for (char turn = 0; read(line_[1].get(), &turn, 1) == 1;) {
    shared_->result = std::apply(shared_->function, shared_->arguments);
    raise(SIGUSR1);
    if (::write(line_[1].get(), &turn, 1) != 1) break;
  }
  return 0;
}

CK_RV Host::call_with(Function function, std::array<CK_ULONG, 8> arguments) {
  shared_->function = function;
  shared_->arguments = arguments;
  char turn = 0;
  if (::write(line_[0].get(), &turn, 1) != 1 || read(line_[0].get(), &turn, 1) != 1) {
    throw std::runtime_error("the host died");
  }
  return shared_->result;
}

CK_BYTE* Host::put(ByteView bytes) {
  CK_BYTE* place = &shared_->space.at(used_);
  used_ += (bytes.size() + 15) / 16 * 16;
  if (used_ > shared_->space.size()) throw std::length_error("too many arguments for the host");
  std::ranges::copy(bytes, place);
  return place;
}

CK_ATTRIBUTE* Host::put(const Template& attributes) {
  const std::span native(attributes.data(), attributes.size());
  for (CK_ATTRIBUTE& attribute : native) {
    attribute.pValue = put({static_cast<CK_BYTE*>(attribute.pValue), attribute.ulValueLen});
  }
  return reinterpret_cast<CK_ATTRIBUTE*>(
      put({reinterpret_cast<CK_BYTE*>(native.data()), native.size_bytes()}));
}

CK_MECHANISM* Host::put(CK_MECHANISM how) {
  if (how.pParameter != nullptr) {
    how.pParameter = put({static_cast<CK_BYTE*>(how.pParameter), how.ulParameterLen});
  }
  return put_value(how);
}

void Host::dump_to(Dumps& dumps, const std::string& step) {
  shared_->space.fill(0);
  used_ = 0;
  dumps.read_memory(pid(), step);
}

}  // namespace qhsm::test
