#include "calls.h"

#include <iterator>
#include <sstream>

namespace ridge::abi_test {
namespace {

struct Family {
  const char* types;
  const char*
      name;  // ? is the type's letter; % and # are sc or dz, and cs or zd, if it is complex.
  int level;
  const char* arguments;
  Result result = Result::none;
};

// Arguments are in Fortran's order.
//   Options    opa, opb, side, uplo, diag and order; opt, opc and opr are an opa that allows only
//              N or T, only N or C, and also R.
//   Sizes      m, n and k; kl, ku and kb count diagonals; ld and inc belong to the last operand,
//              and ld2 is its leading dimension after the call.
//   Factors    alpha and beta; real is of the real type.
//   Operands   a kind, a colon and sizes, after > if it is written. x is a vector and M a matrix;
//              A and B are matrices whose sizes are those of opa(A) and opb(B); G is a general
//              band, H one triangle of a band, P a packed triangle and T a full one; R is rotm's
//              param. The size s is m or n by the side; r and c count the rows and columns of opa(m
//              x n).
constexpr Family kFamilies[] = {
    {"sdcz", "?copy", 1, "n x:n inc >x:n inc"},
    {"sdcz", "?swap", 1, "n >x:n inc >x:n inc"},
    {"sdcz", "?scal", 1, "n alpha >x:n inc"},
    {"cz", "#scal", 1, "n real >x:n inc"},
    {"sdcz", "?axpy", 1, "n alpha x:n inc >x:n inc"},
    {"sdcz", "?axpby", 1, "n alpha x:n inc beta >x:n inc"},
    {"sd", "?dot", 1, "n x:n inc x:n inc", Result::element},
    {"cz", "?dotu", 1, "n x:n inc x:n inc", Result::element},
    {"cz", "?dotc", 1, "n x:n inc x:n inc", Result::element},
    {"s", "dsdot", 1, "n x:n inc x:n inc", Result::wide},
    {"s", "sdsdot", 1, "n real x:n inc x:n inc", Result::element},
    {"sdcz", "%nrm2", 1, "n x:n inc", Result::real},
    {"sdcz", "%asum", 1, "n x:n inc", Result::real},
    {"sdcz", "i?amax", 1, "n x:n inc", Result::index},
    {"sdcz", "i?amin", 1, "n x:n inc", Result::index},
    {"sdcz", "#rot", 1, "n >x:n inc >x:n inc real real"},
    {"sd", "?rotm", 1, "n >x:n inc >x:n inc R:"},

    {"sdcz", "?gemv", 2, "opa m n alpha M:mn ld x:c inc beta >x:r inc"},
    {"sdcz", "?gbmv", 2, "opa m n kl ku alpha G:mn ld x:c inc beta >x:r inc"},
    {"sd", "?symv", 2, "uplo n alpha T:n ld x:n inc beta >x:n inc"},
    {"cz", "?hemv", 2, "uplo n alpha T:n ld x:n inc beta >x:n inc"},
    {"sd", "?sbmv", 2, "uplo n kb alpha H:n ld x:n inc beta >x:n inc"},
    {"cz", "?hbmv", 2, "uplo n kb alpha H:n ld x:n inc beta >x:n inc"},
    {"sd", "?spmv", 2, "uplo n alpha P:n x:n inc beta >x:n inc"},
    {"cz", "?hpmv", 2, "uplo n alpha P:n x:n inc beta >x:n inc"},
    {"sdcz", "?trmv", 2, "uplo opa diag n T:n ld >x:n inc"},
    {"sdcz", "?trsv", 2, "uplo opa diag n T:n ld >x:n inc"},
    {"sdcz", "?tbmv", 2, "uplo opa diag n kb H:n ld >x:n inc"},
    {"sdcz", "?tbsv", 2, "uplo opa diag n kb H:n ld >x:n inc"},
    {"sdcz", "?tpmv", 2, "uplo opa diag n P:n >x:n inc"},
    {"sdcz", "?tpsv", 2, "uplo opa diag n P:n >x:n inc"},
    {"sd", "?ger", 2, "m n alpha x:m inc x:n inc >M:mn ld"},
    {"cz", "?geru", 2, "m n alpha x:m inc x:n inc >M:mn ld"},
    {"cz", "?gerc", 2, "m n alpha x:m inc x:n inc >M:mn ld"},
    {"sd", "?syr", 2, "uplo n real x:n inc >T:n ld"},
    {"cz", "?her", 2, "uplo n real x:n inc >T:n ld"},
    {"sd", "?spr", 2, "uplo n real x:n inc >P:n"},
    {"cz", "?hpr", 2, "uplo n real x:n inc >P:n"},
    {"sd", "?syr2", 2, "uplo n alpha x:n inc x:n inc >T:n ld"},
    {"cz", "?her2", 2, "uplo n alpha x:n inc x:n inc >T:n ld"},
    {"sd", "?spr2", 2, "uplo n alpha x:n inc x:n inc >P:n"},
    {"cz", "?hpr2", 2, "uplo n alpha x:n inc x:n inc >P:n"},
    {"sdcz", "?omatcopy", 2, "order opr m n alpha M:mn ld >M:rc ld"},
    {"sdcz", "?imatcopy", 2, "order opr m n alpha >M:mn ld ld2"},

    {"sdcz", "?gemm", 3, "opa opb m n k alpha A:mk ld B:kn ld beta >M:mn ld"},
    {"sdcz", "?gemmt", 3, "uplo opa opb n k alpha A:nk ld B:kn ld beta >T:n ld"},
    {"sdcz", "?gemmtr", 3, "uplo opa opb n k alpha A:nk ld B:kn ld beta >T:n ld"},
    {"sdcz", "?symm", 3, "side uplo m n alpha T:s ld M:mn ld beta >M:mn ld"},
    {"cz", "?hemm", 3, "side uplo m n alpha T:s ld M:mn ld beta >M:mn ld"},
    {"sd", "?syrk", 3, "uplo opa n k alpha A:nk ld beta >T:n ld"},
    {"cz", "?syrk", 3, "uplo opt n k alpha A:nk ld beta >T:n ld"},
    {"cz", "?herk", 3, "uplo opc n k real A:nk ld real >T:n ld"},
    {"sd", "?syr2k", 3, "uplo opa n k alpha A:nk ld A:nk ld beta >T:n ld"},
    {"cz", "?syr2k", 3, "uplo opt n k alpha A:nk ld A:nk ld beta >T:n ld"},
    {"cz", "?her2k", 3, "uplo opc n k alpha A:nk ld A:nk ld real >T:n ld"},
    {"sdcz", "?trmm", 3, "side uplo opa diag m n alpha T:s ld >M:mn ld"},
    {"sdcz", "?trsm", 3, "side uplo opa diag m n alpha T:s ld >M:mn ld"},
};

std::string letters_of(const std::string& argument) {
  constexpr const char* kLetters[][2] = {{"opa", "NTC"}, {"opb", "NTC"},  {"opt", "NT"},
                                         {"opc", "NC"},  {"opr", "NTCR"}, {"side", "LR"},
                                         {"uplo", "UL"}, {"diag", "NU"},  {"order", "CR"}};
  for (const auto& [name, letters] : kLetters) {
    if (argument == name) return letters;
  }
  return "";
}

std::string name_of(const std::string& pattern, char type) {
  std::string name;
  for (const char c : pattern) {
    if (c == '%' && type == 'c') name += 's';
    if (c == '%' && type == 'z') name += 'd';
    name += c == '?' || c == '%' || c == '#' ? type : c;
    if (c == '#' && type == 'c') name += 's';
    if (c == '#' && type == 'z') name += 'd';
  }
  return name;
}

const std::vector<Routine>& routines() {
  // Never destroyed: some tests make calls while the process exits.
  static const auto* const all = [] {
    auto* list = new std::vector<Routine>;
    for (const Family& family : kFamilies) {
      std::istringstream words(family.arguments);
      const std::vector<std::string> arguments(std::istream_iterator<std::string>{words}, {});
      for (const char type : std::string(family.types)) {
        list->push_back({name_of(family.name, type), family.name, type, family.level, family.result,
                         arguments});
      }
    }
    return list;
  }();
  return *all;
}

std::vector<std::string> combinations_of_options(const Routine& routine) {
  std::vector<std::string> all = {""};
  for (const std::string& argument : routine.arguments) {
    std::vector<std::string> longer;
    for (const char letter : letters_of(argument)) {
      for (const std::string& start : all) longer.push_back(start + letter);
    }
    if (!longer.empty()) all = longer;
  }
  return all;
}

}  // namespace

bool is_option(const std::string& argument) { return !letters_of(argument).empty(); }

std::string Case::symbol() const {
  if (interface == Interface::fortran) return routine->name + "_";
  const bool is_complex = routine->type == 'c' || routine->type == 'z';
  return "cblas_" + routine->name +
         (is_complex && routine->result == Result::element ? "_sub" : "");
}

std::string Case::description() const {
  std::ostringstream text;
  text << symbol() << (interface == Interface::row_major ? " row-major " : " ") << options
       << " m=" << shape.m << " n=" << shape.n << " k=" << shape.k << " inc=" << shape.increment
       << " padding=" << shape.padding << " placement=" << static_cast<int>(placement);
  return text.str();
}

std::vector<Case> every_case(Interface interface, const Shape& shape) {
  std::vector<Case> cases;
  for (const Routine& routine : routines()) {
    if (interface == Interface::row_major && routine.level == 1) continue;
    for (const std::string& options : combinations_of_options(routine)) {
      // In C, the order is the interface's layout.
      const bool has_order = routine.arguments[0] == "order" && interface != Interface::fortran;
      if (has_order && (options[0] == 'R') != (interface == Interface::row_major)) continue;
      cases.push_back({&routine, interface, options, shape});
    }
  }
  return cases;
}

std::vector<Case> large_cases() {
  constexpr Shape kByLevel[][2] = {{{1, 300'001, 1}, {1, 50'001, 1, -2}},
                                   {{610, 590, 400}, {2000, 150, 9, -2, 1}},
                                   {{150, 170, 130}, {500, 20, 700, 1, 1}}};
  std::vector<Case> cases;
  for (const Routine& routine : routines()) {
    const std::vector<std::string> options = combinations_of_options(routine);
    for (const Shape& shape : kByLevel[routine.level - 1]) {
      const std::size_t turn = cases.size() / 2 * 5 + cases.size() % 2 * 7;
      cases.push_back({&routine, Interface::fortran, options[turn % options.size()], shape});
    }
  }
  return cases;
}

}  // namespace ridge::abi_test
