// The command line of `ridgeblas`.
#include <ridge/context.h>
#include <ridge/threads.h>

#include <CLI/CLI.hpp>

#include "batches.h"
#include "bench.h"
#include "matmul_bench.h"
#include "report.h"

namespace {

constexpr int kWrongResult = 1;
constexpr int kCannotRun = 2;

constexpr const char* kCaseHelp =
    R"(A case is a routine, its flags, its sizes in the routine's order, and options:
  ridgeblas bench dgemm NT 2000x1000x32
  ridgeblas bench ctrmv UCN 500 inc=-2  dsbmv L 5000 16 pad=3
  ridgeblas bench add FBB 4096x4096     (R, C and D are each F for fp32 or B for bf16)
  ridgeblas bench sgemm_batch NT 8 count=1000  sgetrf_batch 16
  ridgeblas bench matmul bf16 mxfp4 NT 1x8192x8192 packed gelu
Flags may be left out, one size stands for all, and without sizes it tries three.
Options: inc=I, pad=P (added to leading dimensions), offset=BYTES, beta=X.)";

int run(int argc, char** argv) {
  ridge::cli::BenchOptions options;
  std::vector<std::string> words;
  CLI::App app("A fast, reproducible and small BLAS.", "ridgeblas");
  app.set_version_flag("--version", [] { return ridge::info().version; });
  app.require_subcommand(0, 1)->ignore_case();

  CLI::App* info = app.add_subcommand("info", "Show the version, CPU, instruction set and threads");
  CLI::App* bench =
      app.add_subcommand("bench", "Check and time routines beside other BLAS libraries");
  bench->footer(kCaseHelp);
  bench->add_option("case", words, "What to run (default: the five core operations)");
  const CLI::Option* threads = bench
                                   ->add_option("--threads", options.threads,
                                                "Threads for every library (default: as info says)")
                                   ->check(CLI::Range(1, 1024));
  bench->add_option("--peer", options.peers, "Another BLAS to compare with; may be repeated")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  bench
      ->add_option("--device", options.device, "cpu (the default), or cuda for a GPU beside cuBLAS")
      ->transform(CLI::IsMember({"cpu", "cuda"}, CLI::ignore_case));
  bench->add_flag("--no-search", options.no_search, "Do not look for installed libraries");
  bench
      ->add_option("--rounds", options.rounds, "Turns for each library (default: 5); 0 only checks")
      ->check(CLI::Range(0, 1000));
  for (CLI::App* command : {info, bench}) command->add_flag("--json", options.json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCannotRun;
  }
  if (info->parsed()) {
    ridge::cli::print_info(options.json);
    return 0;
  }
  if (!bench->parsed()) {
    std::cerr << app.help();
    return kCannotRun;
  }
  for (const std::string& word : words) options.cases += (options.cases.empty() ? "" : " ") + word;
  if (threads->count() == 0) options.threads = ridgeblas_get_num_threads();
  const bool on_gpu = options.device == "cuda";
  if (on_gpu && threads->count() > 0) throw std::invalid_argument("--threads: not for a GPU");
  if (ridge::cli::names_batches(options)) return bench_batches(options) ? 0 : kWrongResult;
  if (ridge::cli::names_matmul(options)) return bench_matmul(options) ? 0 : kWrongResult;
  return (on_gpu ? ridge::cli::bench_on_gpu : ridge::cli::bench)(options) ? 0 : kWrongResult;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::runtime_error("cannot write the output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "ridgeblas: " << error.what() << '\n';
    return kCannotRun;
  }
}
