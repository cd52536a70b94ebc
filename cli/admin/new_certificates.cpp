#include "admin/new_certificates.hpp"

#include <algorithm>

namespace qhsm::cli {
namespace {

Attributes template_for(const NewCertificate& certificate) {
  const CertificateFacts& facts = certificate.facts;
  return Attributes()
      .set_number(CKA_CLASS, CKO_CERTIFICATE)
      .set_number(CKA_CERTIFICATE_TYPE, CKC_X_509)
      .set_flag(CKA_TOKEN, true)
      .set_bytes(CKA_VALUE, facts.der)
      .set_bytes(CKA_SUBJECT, facts.subject)
      .set_bytes(CKA_ISSUER, facts.issuer)
      .set_bytes(CKA_SERIAL_NUMBER, facts.serial)
      .set_bytes(CKA_LABEL,
                 bytes_of(facts.common_name.empty() ? facts.subject_text : facts.common_name))
      .set_bytes(CKA_ID, facts.public_key ? key_identifier(*facts.public_key) : Bytes())
      .set_all(certificate.name);
}

// The store has no index of public values, so this reads every private key, unless every
// certificate has its whole name already.
void name_after_keys(Token& token, std::vector<NewCertificate>& certificates) {
  std::multimap<Bytes, Attributes*> open_names;
  for (auto& [facts, name] : certificates) {
    if (!facts.public_key || (name.has(CKA_LABEL) && name.has(CKA_ID))) continue;
    open_names.emplace(to_spki(*facts.public_key), &name);
  }
  if (open_names.empty()) return;
  visit_items(token, {Attribute::of_number(CKA_CLASS, CKO_PRIVATE_KEY)}, [&](const Item& key) {
    const Bytes spki = to_bytes(key.attributes().bytes(CKA_PUBLIC_KEY_INFO));
    while (const auto open = open_names.extract(spki)) {
      *open.mapped() = name_of(key).set_all(*open.mapped());
    }
  });
}

}  // namespace

std::vector<Attributes> certificate_templates(Token& token,
                                              const std::vector<NewCertificate>& certificates) {
  // One search for each ID, and one for all that have none.
  std::map<Bytes, std::set<std::string_view>> missing;
  for (const auto& [facts, name] : certificates) {
    missing[to_bytes(name.bytes(CKA_ID))].insert(text_of(facts.der));
  }
  for (auto& entry : missing) {
    Attributes wanted{Attribute::of_number(CKA_CLASS, CKO_CERTIFICATE)};
    if (!entry.first.empty()) wanted.set_bytes(CKA_ID, entry.first);
    visit_items(token, wanted, [&](const Item& stored) {
      entry.second.erase(text_of(stored.attributes().bytes(CKA_VALUE)));
    });
  }
  std::vector<Attributes> templates;
  for (const NewCertificate& one : certificates) {
    if (missing[to_bytes(one.name.bytes(CKA_ID))].contains(text_of(one.facts.der))) {
      templates.push_back(template_for(one));
    }
  }
  return templates;
}

std::vector<Item> import_certificates(Token& token, const std::vector<Bytes>& certificates,
                                      const Attributes& name) {
  std::vector<NewCertificate> wanted;
  wanted.reserve(certificates.size());
  for (const Bytes& der : certificates) wanted.push_back({read_certificate(der)});
  wanted.at(0).name = name;
  name_after_keys(token, wanted);
  std::vector<Item> added;
  for (const auto handle : create_objects({token}, certificate_templates(token, wanted))) {
    added.push_back({handle, required_object(token, handle)});
  }
  return added;
}

}  // namespace qhsm::cli
