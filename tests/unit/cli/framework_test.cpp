#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "framework/output.hpp"
#include "framework/reference.hpp"
#include "framework/terminal.hpp"
#include "support/temp_dir.hpp"

namespace qhsm::cli {
namespace {

using Words = std::vector<std::string>;

bool mentions(const std::string& text, const char* part) { return text.find(part) != text.npos; }

std::string error_of(auto action) {
  try {
    action();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

Arguments with(const std::string& name, const std::string& value) {
  Arguments given;
  given.set(name, {value});
  return given;
}

struct Parsing : testing::Test {
  int run(std::vector<const char*> words) {
    words.insert(words.begin(), "tool");
    return run_program(program, static_cast<int>(words.size()), words.data());
  }

  Arguments seen;
  Program program{
      .name = "tool",
      .commands =
          {{.path = "key", .summary = "Keys"},
           {.path = "key add",
            .summary = "Add a *key*",
            .parameters = {argument("TOKEN", "Where"),
                           argument("FILE", "What").repeated().optional(),
                           option("--type", "TYPE", "Kind").one_of({"rsa", "p256"}).or_else("rsa"),
                           option("--san", "NAME", "A name").repeated(), yes_flag()},
            .run = [this](const Arguments& given) { seen = given; }},
           {.path = "fail", .run = [](const Arguments&) { throw std::runtime_error("no"); }}},
      .token_labels = [] { return Words{"ca", "web"}; }};
};

TEST_F(Parsing, GivesEachParameterItsValues) {
  ASSERT_EQ(run({"key", "add", "--san", "a,b", "t", "--san=[c]", "x", "y", "--type", "P256"}), 0);
  EXPECT_EQ(seen.text("TOKEN"), "t");
  EXPECT_EQ(seen.texts("FILE"), (Words{"x", "y"}));
  EXPECT_EQ(seen.texts("--san"), (Words{"a,b", "[c]"}));
  EXPECT_EQ(seen.text("--type"), "p256");
  EXPECT_FALSE(seen.has("--yes"));
}

TEST_F(Parsing, TakesAValueThatIsAlsoACommand) {
  for (const char* label : {"key", "add", "fail"}) {
    ASSERT_EQ(run({"key", "add", label, label, "--yes"}), 0) << label;
    EXPECT_EQ(seen.text("TOKEN"), label);
    EXPECT_EQ(seen.texts("FILE"), Words{label});
    EXPECT_EQ(seen.text("--type"), "rsa");
    EXPECT_TRUE(seen.has("--yes"));
  }
}

TEST_F(Parsing, TellsFailureFromWrongUsage) {
  EXPECT_EQ(run({"fail"}), 1);
  EXPECT_EQ(run({"key", "--help"}), 0);
  EXPECT_EQ(run({}), 2);
  EXPECT_EQ(run({"key"}), 2);
  EXPECT_EQ(run({"key", "ad"}), 2);
  EXPECT_EQ(run({"key", "add"}), 2);
  EXPECT_EQ(run({"key", "add", "t", "--type", "dsa"}), 2);
  EXPECT_EQ(run({"key", "add", "t", "--type", "rsa", "--type", "p256"}), 2);
  EXPECT_EQ(run({"key", "add", "t", "--yes=no"}), 2);
}

TEST_F(Parsing, CompletesFromTheSameDefinitions) {
  EXPECT_EQ(completions(program, {""}), (Words{"key", "fail"}));
  EXPECT_EQ(completions(program, {"key", "a"}), Words{"add"});
  EXPECT_EQ(completions(program, {"key", "add", "--yes", "w"}), Words{"web"});
  EXPECT_EQ(completions(program, {"key", "add", "--san", "x", "ca", ""}), Words{":file"});
  EXPECT_EQ(completions(program, {"key", "add", "--t"}), Words{"--type"});
  EXPECT_EQ(completions(program, {"key", "add", "--type", ""}), (Words{"rsa", "p256"}));
  EXPECT_EQ(completions(program, {"nothing", ""}), Words{});
}

TEST_F(Parsing, WritesTheManualFromTheSameDefinitions) {
  const std::string manual = manual_section(program);
  EXPECT_PRED2(mentions, manual,
               "*tool key add* _TOKEN_ [_FILE_...] [options]\n\nAdd a \\*key\\*.");
  EXPECT_PRED2(mentions, manual, "*--type* _TYPE_\n\tKind: rsa, p256 (default: rsa)");
}

TEST(Arguments, RefusesNumbersThatDoNotFit) {
  EXPECT_EQ(with("--n", "010").number("--n", 1, 10), 10U);
  for (const char* text : {"", "0", "11", "-1", "1.0", "1,0", "2 ", "99999999999999999999"}) {
    EXPECT_THROW(with("--n", text).number("--n", 1, 10), UsageError) << text;
  }
  EXPECT_THROW(with("--r", "nan").real("--r", 0, 1), UsageError);
  EXPECT_EQ(with("--id", "0xAb:0c").hex("--id"), (Bytes{0xab, 0x0c}));
  EXPECT_THROW(with("--id", "abc").hex("--id"), UsageError);
}

TEST(Output, AlignsWideTextAndEscapesControls) {
  const std::vector<Record> rows = {{{"key_label", "日本語の鍵"}, {"n", 1}},
                                    {{"key_label", "\x1b[2J\xff"}, {"n", Value()}}};
  testing::internal::CaptureStdout();
  print_table({}, rows);
  print_record(with("--json", "true"), rows.back());
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "KEY LABEL    N\n"
            "日本語の鍵   1\n"
            "\\x1b[2J\\xff  -\n"
            "{\n  \"key_label\": \"\\u001b[2J\\ufffd\",\n  \"n\": null\n}\n");
}

struct Files : testing::Test {
  std::string pin_from(const std::string& content) {
    test::write_file(path, content);
    return std::string(text_of(read_secret(with("--pin-file", path), kUserPin).expose()));
  }

  test::TempDir dir;
  std::string path = dir / "file";
};

TEST_F(Files, APinIsTheSameHoweverItsFileWasSaved) {
  for (const char* content :
       {"pä ss", "pä ss\n", "pä ss\r\n", "pä ss\r", "\xef\xbb\xbfpä ss\r\n", "\n \npä ss\n\n"}) {
    EXPECT_EQ(pin_from(content), "pä ss") << content;
  }
}

TEST_F(Files, AnAmbiguousPinFileIsRefusedWithoutShowingIt) {
  const std::pair<std::string, const char*> cases[] = {{"\n", "is empty"},
                                                       {"s3cret\nother\n", "several lines"},
                                                       {"s3cret \n", "white space"},
                                                       {"\xff\xfes", "UTF-16"},
                                                       {std::string("s\0003\0", 4), "zero bytes"}};
  for (const auto& c : cases) {
    const std::string error = error_of([&] { pin_from(c.first); });
    EXPECT_PRED2(mentions, error, c.second);
    EXPECT_FALSE(mentions(error, "s3cret"));
  }
}

TEST_F(Files, ReadingStopsAtTheLimit) {
  test::write_file(path, std::string(5000, 'x'));
  EXPECT_EQ(read_file(path, 5000).size(), 5000U);
  EXPECT_THROW(read_file(path, 4999), std::runtime_error);
  EXPECT_THROW(read_file("/dev/zero"), std::runtime_error);
  EXPECT_PRED2(mentions, error_of([&] { read_file(dir.path()); }), "Is a directory");
}

TEST_F(Files, WritingReplacesOnlyWhenAskedAndLeavesNoDraft) {
  write_file(path, bytes_of("one"), Readers::owner);
  EXPECT_THROW(write_file(path, bytes_of("two"), Readers::owner), std::runtime_error);
  EXPECT_EQ(test::read_file(path), "one");
  write_file(path, bytes_of("three"), Readers::owner, Existing::replace);
  EXPECT_EQ(test::read_file(path), "three");
  struct stat status{};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

}  // namespace
}  // namespace qhsm::cli
