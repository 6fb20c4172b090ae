// The extension module, and its functions that take no arrays.
#include <nanobind/stl/string.h>
#include <ridge/threads.h>

#include "call.h"

namespace nb = nanobind;

namespace {

// inspect.signature, pickle and help() do not know nanobind's functions, so each goes behind one of
// Python's own kind. That is handed nothing but its module, so each needs an entry point.
constexpr std::size_t kMostFunctions = 48;
std::array<PyObject*, kMostFunctions> functions;

template <std::size_t kIndex>
PyObject* forward(PyObject*, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return PyObject_Vectorcall(functions[kIndex], arguments, count, keywords);
}

template <std::size_t... kIndex>
void make_builtins(nb::module_& module, std::index_sequence<kIndex...>) {
  const std::array entries{reinterpret_cast<void*>(&forward<kIndex>)...};
  static std::array<PyMethodDef, kMostFunctions> definitions;
  const nb::object substitute = nb::module_::import_("re").attr("sub");
  std::size_t index = 0;
  const auto members = nb::cast<nb::dict>(module.attr("__dict__").attr("copy")());
  for (const auto [name, function] : members) {
    if (!PyCallable_Check(function.ptr()) || nb::str(name).c_str()[0] == '_') continue;
    // Python wants "name(x, y=1)\n--\n\n" first, without annotations.
    nb::object text = substitute(" -> .*", "\n--", function.attr("__doc__"), nb::arg("count") = 1);
    text = substitute(R"(: [\w |]+(?=.*\n--\n))", "", text);
    functions.at(index) = function.inc_ref().ptr();
    definitions[index] = {PyUnicode_AsUTF8(name.inc_ref().ptr()),
                          reinterpret_cast<PyCFunction>(entries[index]),
                          METH_FASTCALL | METH_KEYWORDS, PyUnicode_AsUTF8(text.release().ptr())};
    PyObject* builtin =
        PyCFunction_NewEx(&definitions[index++], module.ptr(), nb::str("ridgeblas").ptr());
    if (builtin == nullptr) throw nb::python_error();
    module.attr(name) = nb::steal(builtin);
  }
  nb::set_leak_warnings(false);  // They are kept to the end. NB_DOMAIN confines this to our own.
}

}  // namespace

NB_MODULE(_core, module) {
  ridge::python::import_numpy();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ridge::Error& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });

  ridge::python::define_blas(module);
  ridge::python::define_encoded(module);
  ridge::python::define_linalg(module);
  ridge::python::define_mixed(module);
  module.attr("__version__") = RIDGE_VERSION;
  module.def("get_num_threads", ridgeblas_get_num_threads,
             "The most threads that a call from this thread will use.");
  module.def("set_num_threads", ridgeblas_set_num_threads, nb::arg("threads"),
             "Sets that limit for the process. Zero or less restores the default.");
  module.def(
      "info",
      [] {
        const ridge::Info found = ridge::info();
        nb::dict result;
        result["version"] = found.version;
        result["isa"] = found.isa;
        result["isa_reason"] = found.isa_reason;
        result["threads"] = found.threads;
        result["threads_reason"] = found.threads_reason;
        return result;
      },
      "The version, the instruction set and the thread count, with the reasons for them.");
  make_builtins(module, std::make_index_sequence<kMostFunctions>());
}
