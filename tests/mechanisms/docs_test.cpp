// The table in docs/mechanisms.md is what a token on each backend reports. With QHSM_UPDATE_DOCS=1,
// this rewrites it.
#include "mechanism/table.hpp"
#include "support/module.hpp"
#include "support/process.hpp"
#include "tpm/swtpm.hpp"

namespace qhsm::test {
namespace {

using Words = std::vector<std::string>;

// A token lists its mechanisms from the group file alone, so no node is started.
Words options_in_group(const TempDir& dir, const std::string& backend, const std::string& nodes,
                       const std::string& threshold) {
  run_ok({required_env("QHSM_TEST_CLI"), "group", "local", dir / backend, "--no-start", "--unix",
          "--nodes", nodes, "--threshold", threshold});
  return {"--backend", backend, "--group", dir / (backend + "/group.toml")};
}

std::string words_for(CK_FLAGS flags) {
  const std::pair<CK_FLAGS, const char*> words[] = {
      {CKF_GENERATE | CKF_GENERATE_KEY_PAIR, "generate"},
      {CKF_DIGEST, "digest"},
      {CKF_SIGN, "sign"},
      {CKF_SIGN_RECOVER, "recover"},
      {CKF_ENCRYPT, "encrypt"},
      {CKF_MESSAGE_ENCRYPT, "messages"},
      {CKF_WRAP, "wrap"},
      {CKF_DERIVE, "derive"}};
  std::string text;
  for (const auto& [flag, word] : words) {
    if ((flags & flag) != 0) text += (text.empty() ? "" : ", ") + std::string(word);
  }
  return text;
}

std::string cell_for(const Mechanism& row, CK_SLOT_ID slot) {
  CK_MECHANISM_INFO info{};
  if (p11().C_GetMechanismInfo(slot, row.type, &info) == CKR_MECHANISM_INVALID) return "no";
  std::string cell = info.ulMaxKeySize == 0 ? "yes" : std::to_string(info.ulMinKeySize);
  if (info.ulMaxKeySize != info.ulMinKeySize) cell += "-" + std::to_string(info.ulMaxKeySize);
  const bool has_every_use = (info.flags & row.scheme->uses) == row.scheme->uses;
  return has_every_use ? cell : cell + " (" + words_for(info.flags) + ")";
}

// Neighbours that differ only in name share a line.
std::string table_for(const Words& labels) {
  std::string table = "| `CKM_` | Uses |";
  std::string rule = "\n| --- | --- |";
  for (const std::string& label : labels) {
    table += " " + label + " |";
    rule += " --- |";
  }
  table += rule;
  std::string cells;
  for (const Mechanism& row : all_mechanisms()) {
    std::string next = " | " + words_for(row.scheme->uses) + " |";
    for (const std::string& label : labels) next += " " + cell_for(row, slot_of(label)) + " |";
    table += next == cells ? ", " : cells + "\n| ";
    table += "`" + std::string(row.name.substr(4)) + "`";
    cells = next;
  }
  return table + cells + "\n";
}

TEST(Docs, TheTableOfMechanismsIsCurrent) {
  const Home home;
  const Swtpm chip;
  const TempDir groups;
  Words labels;
  for (const auto& [label, options] :
       {std::pair("hedged", Words()),
        {"tpm", {"--backend", "tpm", "--tcti", chip.tcti()}},
        {"remote", options_in_group(groups, "remote", "1", "1")},
        {"threshold", options_in_group(groups, "threshold", "3", "2")},
        {"resident", {"--backend", "tpm", "--tcti", chip.tcti(), "--resident"}}}) {
    home.init_token(labels.emplace_back(label), options);
  }
  ASSERT_OK(p11().C_Initialize(nullptr));
  const std::string table = table_for(labels);
  ASSERT_OK(p11().C_Finalize(nullptr));

  const std::string path = required_env("QHSM_TEST_SOURCE") + "/docs/mechanisms.md";
  std::string page = read_file(path);
  const std::size_t start = page.find("| `CKM_` |");
  ASSERT_NE(start, std::string::npos);
  const std::size_t size = page.find("\n\n", start) + 1 - start;
  if (std::getenv("QHSM_UPDATE_DOCS") != nullptr) {
    write_file(path, page.replace(start, size, table));
  } else {
    EXPECT_EQ(page.substr(start, size), table) << "run this test with QHSM_UPDATE_DOCS=1";
  }
}

}  // namespace
}  // namespace qhsm::test
