// Putting certificates into a token that the user is logged in to.
#pragma once

#include "admin/stored_keys.hpp"
#include "formats/certificate.hpp"

namespace qhsm::cli {

struct NewCertificate {
  CertificateFacts facts;
  Attributes name;  // CKA_LABEL and CKA_ID; else its common name and its key's identifier.
};

// Leaves out each that the token has already: under its ID, if its name has one.
std::vector<Attributes> certificate_templates(Token& token,
                                              const std::vector<NewCertificate>& certificates);

// A certificate for one of the token's keys gets that key's label and ID, by which applications
// pair them. `name` overrides both for the first. One transaction; returns those that were new.
std::vector<Item> import_certificates(Token& token, const std::vector<Bytes>& certificates,
                                      const Attributes& name);

}  // namespace qhsm::cli
