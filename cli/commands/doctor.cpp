// The installation and its health.
#include <algorithm>

#include "admin/diagnosis.hpp"
#include "admin/installation.hpp"
#include "commands/commands.hpp"
#include "common/tokens.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"

namespace qhsm::cli {
namespace {

void doctor(const Arguments& given) {
  Findings findings = diagnose_machine();
  {
    const Progress progress("Looking at the tokens");
    std::ranges::move(diagnose_tokens(token_directory()), std::back_inserter(findings));
  }
  constexpr const char* kNames[] = {"ok", "warning", "error"};
  std::vector<Record> rows;
  for (const Finding& finding : findings) {
    rows.push_back({{"status", kNames[static_cast<std::size_t>(finding.health)]},
                    {"check", finding.check},
                    {"detail", finding.detail}});
  }
  print_table(given, rows);
  if (std::ranges::count(findings, Health::error, &Finding::health) != 0) {
    throw std::runtime_error("there are errors to mend");
  }
}

}  // namespace

Commands doctor_commands() {
  return {
      {"doctor",
       "Find what is wrong with the installation or a token",
       {json_flag()},
       doctor,
       "It needs no PIN and changes nothing. Run it as the user whose application has trouble.\n"
       "Warnings alone do not make it fail."},
      {"module-path", "Print the path of the PKCS#11 module", {}, [](const Arguments&) {
         say(module_path().string());
       }}};
}

}  // namespace qhsm::cli
