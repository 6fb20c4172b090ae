// The extension module, and its functions that take no arrays.
#include <nanobind/stl/string.h>
#include <ridge/threads.h>

#include "call.h"

namespace nb = nanobind;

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
}
