#include "cryptoki/guard.hpp"

#include <array>
#include <cstdio>

#include "base/log.hpp"

namespace qhsm::cryptoki {
namespace {

CK_RV logged(const std::source_location& at, CK_RV rv, const char* why) {
  std::string_view function = at.function_name();
  function = function.substr(0, function.find('('));
  function.remove_prefix(function.rfind(' ') + 1);
  std::array<char, 1024> line{};
  std::snprintf(line.data(), line.size(), "%.*s: %s (CK_RV %#lx)",
                static_cast<int>(function.size()), function.data(), why, rv);
  const bool is_ours = rv == CKR_DEVICE_ERROR || rv == CKR_DEVICE_MEMORY ||
                       rv == CKR_FUNCTION_FAILED || rv == CKR_GENERAL_ERROR;
  log(is_ours ? Severity::error : Severity::info, line.data());
  return rv;
}

}  // namespace

CK_RV current_failure(const std::source_location& at) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return logged(at, error.rv(), error.what());
  } catch (const std::bad_alloc&) {
    return CKR_HOST_MEMORY;
  } catch (const std::exception& error) {
    return logged(at, CKR_GENERAL_ERROR, error.what());
  } catch (...) {
    return logged(at, CKR_GENERAL_ERROR, "foreign exception");
  }
}

}  // namespace qhsm::cryptoki
