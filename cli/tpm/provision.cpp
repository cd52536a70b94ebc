// `qhsm provision`: keys for an attested TPM.
#include "base/files.hpp"
#include "common/selection.hpp"
#include "formats/key_file.hpp"
#include "framework/output.hpp"
#include "tpm/commands.hpp"
#include "tpm/provisioning/provisioning.hpp"
#include "tpm/tpm_options.hpp"

namespace qhsm::cli {
namespace {

constexpr std::size_t kMaxBundleSize = 256 * kMiB;

std::vector<Bytes> certificates_in(const std::string& path) {
  const auto refuse = [&]() -> SecretBytes {
    throw std::runtime_error(path + " is not a file of certificates, in PEM or DER");
  };
  std::vector<Bytes> found = parse_key_file(read_file(path).expose(), path, refuse).certificates;
  if (found.empty()) refuse();
  return found;
}

// Standard output is for the report.
const std::string& new_file(const Arguments& given, std::string_view name) {
  const std::string& path = given.text(name);
  if (path == "-") throw UsageError(std::string(name) + " must be a file");
  require_absent(path);
  return path;
}

void request(const Arguments& given) {
  const std::string& path = new_file(given, "REQUEST_FILE");
  const tpm::Settings settings = tpm_settings_of(find_token(given.text("--token")));
  const Bytes certificate =
      given.has("--certificate") ? certificates_in(given.text("--certificate")).front() : Bytes();
  const tpm::Request made = tpm::make_request(settings, certificate);
  const Bytes name = tpm::endorsement_name(settings);
  write_file(path, encode(made), Readers::everyone);
  print_record(given, {{"endorsement_name", to_hex(name)}, {"pcrs", tpm::to_text(settings.pcrs)}});
}

tpm::Expectation expectation(const Arguments& given) {
  tpm::Expectation expected{.pcrs = parsed_option(given, "--pcrs", tpm::parse_pcr_values)};
  for (const std::string& path : given.texts("--ca")) {
    std::ranges::move(certificates_in(path), std::back_inserter(expected.authorities));
  }
  if (given.has("--endorsement-name")) expected.endorsement_name = given.hex("--endorsement-name");
  return expected;
}

std::vector<Item> chosen_objects(const Arguments& given, Token& token) {
  if (given.has("--key")) {
    StoredKey key = one_key(selection_of(given, "--key"));
    key.companions.insert(key.companions.begin(), key.main);
    return key.companions;
  }
  Matches all = find_items(token, {Attribute::of_flag(CKA_TOKEN, true)});
  require_undamaged(token, all.damaged);
  std::erase_if(all.items, [](const Item& item) { return item.is(CKO_PROFILE); });
  return all.items;
}

void require_officer(const Arguments& given, Token& token) {
  token.verify_pin(Role::so,
                   read_secret(given, kSoPin, "token '" + label_of(token) + "'").expose());
}

// The user may take out only what PKCS#11 would let them read or wrap at will.
void require_leave_to_send(const Arguments& given, Token& token, const std::vector<Item>& items) {
  const bool needs_officer = std::ranges::any_of(items, [](const Item& item) {
    return (item.is(CKO_PRIVATE_KEY) || item.is(CKO_SECRET_KEY)) &&
           (!item.attributes().flag(CKA_EXTRACTABLE) ||
            item.attributes().flag(CKA_WRAP_WITH_TRUSTED));
  });
  if (needs_officer) require_officer(given, token);
}

void send(const Arguments& given) {
  if (given.has("--key") == given.has("--all")) throw UsageError("give either --key or --all");
  if (given.has("--id") && given.has("--all")) throw UsageError("--id goes with --key");
  const std::string& path = new_file(given, "BUNDLE_FILE");
  const tpm::Expectation expected = expectation(given);
  const tpm::AttestedTarget target(
      tpm::decode_request(read_file(given.text("REQUEST_FILE")).expose()), expected);

  Token& token = find_token(given.text("--token"));
  log_in(given, token);
  const std::vector<Item> items = chosen_objects(given, token);
  require_leave_to_send(given, token, items);
  CborWriter content;
  content.array(items.size());
  for (const Item& item : items) expose_whole_object(*item.object).write(content);
  const Bytes bundle = encode(target.seal(content.view()));
  if (bundle.size() > kMaxBundleSize) throw std::runtime_error("a bundle may be 256 MiB at most");

  const std::string name = to_hex(target.endorsement_name());
  const std::string fingerprint = tpm::fingerprint_of(bundle);
  record_event(token, "provision send",
               "bundle " + fingerprint + " for TPM " + name + " with " +
                   (given.has("--all") ? "every object" : describe_object(items[0].attributes())));
  write_file(path, bundle, Readers::everyone);
  print_record(
      given, {{"objects", items.size()}, {"endorsement_name", name}, {"fingerprint", fingerprint}});
}

std::vector<Attributes> objects_in(const SecretBytes& content) {
  CborReader in(content.expose());
  std::vector<Attributes> objects;
  for (std::size_t left = in.array(); left > 0; --left) objects.push_back(Attributes::read(in));
  in.finish();
  return objects;
}

void receive(const Arguments& given) {
  const SecretBytes file = read_file(given.text("BUNDLE_FILE"), kMaxBundleSize);
  const tpm::Bundle bundle = tpm::decode_bundle(file.expose());
  const std::string fingerprint = tpm::fingerprint_of(file.expose());
  if (given.has("--fingerprint") && to_hex(given.hex("--fingerprint")) != fingerprint) {
    throw std::runtime_error("this is another bundle: its fingerprint is " + fingerprint);
  }
  Token& token = find_token(given.text("--token"));
  tpm_settings_of(token);  // Refuses other tokens before a PIN is asked for.
  log_in(given, token);
  std::vector<Attributes> objects = objects_in(tpm::open_bundle(tpm_settings_of(token), bundle));
  for (const Attributes& object : objects) {
    if (is_key(object.required_number(CKA_CLASS))) require_unused_name(token, object);
  }
  // Anyone can make a bundle, and only the SO may say what a token trusts.
  if (std::ranges::any_of(objects, [](const Attributes& one) { return one.flag(CKA_TRUSTED); })) {
    require_officer(given, token);
  }
  const Handles added = create_objects({token}, std::move(objects), Origin::migrated);
  record_event(token, "provision receive", "bundle " + fingerprint);
  print_record(given, {{"objects", added.size()}, {"fingerprint", fingerprint}});
}

}  // namespace

Commands provision_commands() {
  const Parameter token = token_option().required();
  return {
      {.path = "provision", .summary = "Send keys to an attested TPM"},
      {.path = "provision request",
       .summary = "On the target: show its TPM and boot state",
       .parameters = {argument("REQUEST_FILE", "A new file, for the keys' owner"), token,
                      option("--certificate", "FILE",
                             "The endorsement certificate, if the TPM does not hold it"),
                      json_flag()},
       .run = request},
      {.path = "provision send",
       .summary = "Check a request, and encrypt a key or a whole token to it",
       .parameters =
           {argument("REQUEST_FILE", "The target's request"),
            argument("BUNDLE_FILE", "A new file, which only the target can open"), token,
            option("--key", "KEY", "The label or URI of the key to send"),
            option("--id", "HEX", "Its ID, if several have the label"),
            flag("--all", "Send every object"),
            option("--ca", "FILE", "CAs of the TPM makers that you trust").required().repeated(),
            option("--pcrs", "LIST", "The values that you expect, as in 0=HEX,7=HEX").required(),
            option("--endorsement-name", "HEX", "Accept only this TPM"), secret_option(kUserPin),
            secret_option(kSoPin), json_flag()},
       .run = send,
       .details = "A key that is not extractable needs the SO PIN as well as the user PIN. Without "
                  "--endorsement-name, any certified TPM in the expected state is accepted."},
      {.path = "provision receive",
       .summary = "On the target: open a bundle into a TPM token",
       .parameters = {argument("BUNDLE_FILE", "The owner's bundle"), token,
                      option("--fingerprint", "HEX", "Accept only this bundle"),
                      secret_option(kUserPin), secret_option(kSoPin), json_flag()},
       .run = receive},
  };
}

}  // namespace qhsm::cli
