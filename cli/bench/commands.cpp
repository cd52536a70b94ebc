#include "bench/commands.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>

#include "bench/workloads.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"

namespace qhsm::cli {
namespace {

using namespace bench;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Steps a second, over all workers.
double time_slice(const Step& step, std::vector<Worker>& workers, Seconds length) {
  const auto start = Clock::now();
  const auto work = [&](Worker& worker) {
    std::uint64_t steps = 0;
    for (; steps == 0 || Clock::now() - start < length; ++steps, ++worker.serial) step(worker);
    return steps;
  };
  std::vector<std::future<std::uint64_t>> running;
  running.reserve(workers.size());
  for (Worker& worker : workers) {
    running.push_back(std::async(std::launch::async, work, std::ref(worker)));
  }
  std::uint64_t steps = 0;
  for (auto& thread : running) steps += thread.get();
  return static_cast<double>(steps) / Seconds(Clock::now() - start).count();
}

// The median of five slices, after one step to warm up.
double rate_of(const Workload& workload, Subject& subject, std::size_t threads, Seconds length) {
  const Step step = workload.prepare(subject);
  std::vector<Worker> workers(workload.restarts ? 1 : threads);
  for (std::size_t i = 0; i < workers.size(); ++i) {
    workers[i].session = subject.open_session();
    workers[i].serial = std::uint64_t{i} << 40;
  }
  time_slice(step, workers, {});
  std::array<double, 5> rates{};
  for (double& rate : rates) rate = time_slice(step, workers, length / rates.size());
  for (const Worker& worker : workers) {
    if (!workload.restarts) subject->C_CloseSession(worker.session);
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

void run(const Arguments& given) {
  std::vector<Workload> chosen = workloads();
  const std::vector<std::string> names = given.texts("--work");
  std::erase_if(chosen, [&](const Workload& workload) {
    return !names.empty() && std::ranges::count(names, workload.name) == 0;
  });
  const std::size_t threads = given.number("--threads", 1, 1024);
  const Seconds length(given.real("--seconds", 0.001, 3600));
  const std::size_t filler = given.number("--objects", 0, 10000000);

  Subject subject(given.text("MODULE_FILE"), given.text("--token"), read_secret(given, kUserPin));
  std::vector<Record> rows;
  {
    Progress progress("Timing");
    fill(subject, filler, given.has("--private-keys"));
    for (const Workload& workload : chosen) {
      progress.update(rows.size(), chosen.size());
      Record& row = rows.emplace_back(Record{{"work", workload.name}, {"per_second"}, {"failure"}});
      try {
        row[1].value = std::round(10 * rate_of(workload, subject, threads, length)) / 10;
      } catch (const Error& error) {
        row[2].value = error.what();  // Few modules can do all of them.
      }
      if (!given.has("--keep")) subject.destroy_labelled(kScratchLabel);
    }
    if (!given.has("--keep")) subject.destroy_labelled(kFillerLabel);
  }
  print_table(given, rows);
}

}  // namespace

Commands bench_commands() {
  std::vector<std::string> names;
  for (Workload& workload : workloads()) names.push_back(std::move(workload.name));
  return {{
      .path = "bench",
      .summary = "Time any PKCS#11 module",
      .parameters =
          {argument("MODULE_FILE", "The module to load"),
           option("--token", "TOKEN", "The label of a token to work in").required(),
           option("--work", "NAME", "Time only this").repeated().one_of(names),
           option("--threads", "N", "Threads, each with a session").or_else("1"),
           option("--seconds", "SECONDS", "Time for each kind of work").or_else("0.5"),
           option("--objects", "N", "First store this many keys to search among").or_else("0"),
           flag("--private-keys", "Make those P-256 private keys instead of AES keys"),
           flag("--keep", "Leave the keys that it made in the token"), secret_option(kUserPin),
           json_flag()},
      .run = run,
      .details =
          "Each figure is the median of five slices of time. A step is the Init call and the "
          "operation, on a token key and a new message. The keys that it stores have labels "
          "that start with qhsm-bench, and it removes them.",
  }};
}

}  // namespace qhsm::cli
