// The command line of `ridgeblas`.
#include <ridge/context.h>
#include <ridge/threads.h>
#include <strings.h>

#include <CLI/CLI.hpp>

#include "bench/batches.h"
#include "bench/bench.h"
#include "bench/calls.h"
#include "bench/lapack.h"
#include "bench/matmul_bench.h"
#include "bench/report.h"
#include "explain/explain.h"
#include "info/info.h"
#include "run/run.h"

namespace {

constexpr int kWrongResult = 1;
constexpr int kCannotRun = 2;

constexpr const char* kCaseHelp =
    R"(A case is a routine, its flags, its sizes in the routine's order, and options:
  ridgeblas bench dgemm NT 2000x1000x32
  ridgeblas bench ctrmv UCN 500 inc=-2  dsbmv L 5000 16 pad=3
  ridgeblas bench add FBB 4096x4096     (R, C and D are each F for fp32 or B for bf16)
  ridgeblas bench dgetrf 500  zpotrf U 100  dgels 3000x200x1
  ridgeblas bench sgemm_batch NT 8 count=1000  sgetrf_batch 16
  ridgeblas bench matmul bf16 mxfp4 NT 1x8192x8192 packed gelu
Flags may be left out, one size stands for all, and without sizes it tries three.
Options: inc=I, pad=P (added to leading dimensions), offset=BYTES, beta=X.)";

CLI::App* add_run_command(CLI::App& app, ridge::cli::RunOptions& options) {
  CLI::App* run =
      app.add_subcommand("run", "Run a program on ridgeblas in place of its BLAS and LAPACK");
  run->footer("The program follows the options:\n  ridgeblas run --profile -- Rscript model.R");
  CLI::Option* profile =
      run->add_flag("--profile", options.profile, "End with a table of where the BLAS time went");
  run->add_flag("--compare", options.compare,
                "Time it with and without ridgeblas. The program runs more than once: 2 to 6 times")
      ->excludes(profile);
  run->add_flag("--json", options.json, "The profile, or the comparison, as JSON");
  run->add_option("--output", options.output, "Write the report here, not to standard error")
      ->type_name("FILE");
  run->add_flag("--ilp64", options.ilp64,
                "dgemm_ and its like take 64-bit integers, whatever library the program has");
  return run;
}

// Returns how many words are ours. CLI11 never sees the program's: it would read "[a,b]" as a list.
int take_program(int argc, char** argv, ridge::cli::RunOptions& options) {
  if (argc < 2 || strcasecmp(argv[1], "run") != 0) return argc;
  const auto is = [&](int i, std::string_view word) { return i < argc && argv[i] == word; };
  int ours = 2;
  while (ours < argc && argv[ours][0] == '-' && !is(ours, "--")) {
    ours = std::min(argc, ours + 1 + is(ours, "--output"));
  }
  options.command.assign(argv + ours + is(ours, "--"), argv + argc);
  return ours;
}

int run(int argc, char** argv) {
  ridge::cli::BenchOptions options;
  std::vector<std::string> words;
  CLI::App app("A fast, reproducible and small BLAS and LAPACK.", "ridgeblas");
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
  bench->add_option("--save", ridge::cli::saved_report, "Write the JSON here after every case")
      ->type_name("FILE");
  int turn_microseconds = 8000;
  bench->add_option("--turn", turn_microseconds, "Microseconds that a turn times (default: 8000)")
      ->check(CLI::Range(10, 10'000'000));

  std::string machine;
  CLI::App* explain = app.add_subcommand("explain", "Show how calls would be done");
  explain->footer(
      "Cases are as for bench:\n  ridgeblas explain dgemm NN 500 8 300 --machine "
      "cores=64,domains=8");
  explain->add_option("case", words, "What to plan")->required();
  explain->add_option("--machine", machine, "Some of isa=avx2,l2=512k,cores=64,domains=8,nodes=2");
  int most_threads = 0;
  explain->add_option("--threads", most_threads, "The most that a call may use")
      ->check(CLI::Range(1, 1024));
  for (CLI::App* command : {info, bench, explain})
    command->add_flag("--json", options.json, "Print JSON");

  ridge::cli::RunOptions running;
  CLI::App* run = add_run_command(app, running);

  try {
    app.parse(take_program(argc, argv, running), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCannotRun;
  }
  if (run->parsed()) return run_program(running);
  if (info->parsed()) {
    ridge::cli::print_info(options.json);
    return 0;
  }
  for (const std::string& word : words) options.cases += (options.cases.empty() ? "" : " ") + word;
  if (explain->parsed()) {
    ridge::cli::explain({options.cases, machine, most_threads, options.json});
    return 0;
  }
  if (!bench->parsed()) {
    std::cerr << app.help();
    return kCannotRun;
  }
  if (threads->count() == 0) options.threads = ridgeblas_get_num_threads();
  ridge::cli::turn_seconds = turn_microseconds * 1e-6;
  const bool on_gpu = options.device == "cuda";
  if (on_gpu && threads->count() > 0) throw std::invalid_argument("--threads: not for a GPU");
  if (ridge::cli::names_batches(options)) return bench_batches(options) ? 0 : kWrongResult;
  if (ridge::cli::names_lapack(options)) return bench_lapack(options) ? 0 : kWrongResult;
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
