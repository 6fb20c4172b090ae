// The case goes through the drop-in BLAS as any call does, to a back end that plans it and stops.
#include "explain/explain.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ridge/threads.h>

#include <nlohmann/json.hpp>

#include "bench/calls.h"
#include "bench/peers.h"
#include "cpu/machine/machine.h"
#include "explain/routes.h"

namespace ridge::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace cpu;

struct Planner {
  template <class Job>
  static void run(const Backend& on, const Job& job) {
    Planner& planner = *static_cast<Planner*>(on.state);
    if constexpr (requires { planner.describe(job); }) {
      planner.plan["route"] = name_of(route_of(job, planner.tuning));
      planner.describe(job);
    }
  }

  Index take(Index useful) { return plan["threads"] = std::clamp<Index>(useful, 1, threads); }

  template <Scalar T>
  void describe(const Map<T>& job) {
    describe_runs(plan_for(job, tuning, take(threads_for(job, tuning))));
  }
  template <Scalar T>
  void describe(const Reduction<T>& job) {
    take(plan_for(job, tuning).threads);
    describe_runs(plan_for(job, tuning));
  }
  void describe_runs(const VectorPlan& runs) {
    plan.update({{"cells", runs.cells}, {"cell_length", runs.length}});
  }

  template <class T>
  void describe(const VectorProduct<T>& whole) {
    const VectorProduct<T> job = trimmed(whole);
    const SweepOrder order = order_for(job.sweep, tuning.isa);
    const Index used = take(threads_for(job, order, tuning));
    describe_cut(order.route == Route::diagonals ? Cut{used, true}
                                                 : cells_for(job.sweep, order, tuning, used));
  }
  template <class T>
  void describe(const Update<T>& job) {
    describe_cut(plan_for(job, tuning, take(plan_for(job, tuning).threads)).cut);
  }
  void describe_cut(const Cut& cut) {
    plan["cells"] = cut.pieces;
    if (cut.pieces > 1) plan["cut_by"] = cut.by_rows ? "rows" : "columns";
  }

  template <class T>
  void describe(const VectorSolve<T>& job) {
    const Index middle = route_for(job) == Route::solve_halves ? middle_of<T>(job.sweep.a) : 0;
    if (middle == 0) return void(take(1));
    // Only the products between the halves take threads, and this is the largest.
    const Range first{0, middle}, second{middle, job.sweep.a.cols};
    VectorProduct<T> link{job.sweep, -1, job.x.read_only(), 1, job.x.from(middle)};
    link.sweep.a =
        job.sweep.a.above > 0 ? job.sweep.a.block(first, second) : job.sweep.a.block(second, first);
    take(threads_for(link, order_for_large(link.sweep, tuning.isa), tuning));
    plan["first_half"] = middle;
  }

  template <class T>
  void describe(const Product<T>& p) {
    const auto [route, parts, method] = order_for(p, tuning.isa);
    const auto go_on = [&](const auto& part) {
      plan["then"] = name_of(route_of(part, tuning));
      describe(part);
    };
    if (route == Route::vector) return go_on(as_vector_product(p));
    if (route == Route::folded) return go_on(unfolded<T>(p, nullptr, 0));
    if (route == Route::twice) return go_on(p.part({0, p.c.rows}, {0, p.c.cols}));
    if (route == Route::elements || route == Route::tiny || route == Route::unpacked)
      return void(take(1));
    if (route == Route::scale)
      return void(take(std::min(p.c.cols, threads_for_elements<T>(p.c.extent(), tuning))));
    const Index used = take(threads_for(p, route, tuning));
    if (route == Route::thin_symmetric)
      return void(plan["cells"] = parts * cells_per_slice(parts, used));
    const Index cells =
        route == Route::slices ? cells_per_slice(parts, used) : cells_for(p, tuning, used);
    const auto [rows, cols] = cell_of(p, 0, cells, route == Route::slices ? cells : used, tuning);
    Product<T> cell = p.part(rows, cols);
    if (route == Route::slices) {
      plan.update({{"then", name_of(method.route)}, {"slices", parts}});
      cell.depth = share(p.depth, 1, parts, 16);
    }
    plan.update(
        {{"cells", cells * std::max<Index>(parts, 1)}, {"first_cell", {rows.size(), cols.size()}}});
    if (rows.size() <= 0 || cols.size() <= 0) return;
    if (route == Route::joined)
      return describe_blocks<T>(blocking_for(cell, route, 2 * p.depth, tuning));
    const Index piece = piece_for(cell, method, tuning);
    if (method.transposed) {
      plan["transposed"] = true;
      cell = {{Band::full(cols.size(), rows.size()), nullptr, 0},
              cell.depth,
              cell.b.transposed(),
              cell.a.transposed(),
              1,
              1};
    }
    cell = cell.part({0, std::min(piece, cell.c.rows)}, {0, cell.c.cols});
    describe_blocks<T>(blocking_for(cell, method.route, method.block_depth(cell.depth), tuning));
  }
  template <class T>
  void describe_blocks(const Blocking& size) {
    plan.update({{"blocks", {size.rows, size.cols, size.depth}},
                 {"packs", size.packs_a   ? size.packs_b ? "A and B" : "A"
                           : size.packs_b ? "B"
                                          : "nothing"},
                 {"prefetches", size.prefetches},
                 {"packed_bytes", size.bytes<T>()}});
  }

  template <class T>
  void describe(const TriangularProduct<T>& job) {
    const Route route = route_for(job);
    if (route == Route::one_vector) {
      const Sweep<T> sweep = sweep_of(job);
      const Strided<T> x{job.b.base, 1};
      return job.solve ? describe(VectorSolve<T>{sweep, job.unit, x})
                       : describe(VectorProduct<T>{sweep, 1, x.read_only(), 0, x});
    }
    const Index used =
        take(std::max(job.b.rows, job.b.cols) <= kTiny ? 1 : threads_for(job, tuning));
    const Index sharers = sharers_of_vectors(job, tuning, used);
    if (sharers > 1 || route != Route::halves) take(sharers);
    if (plan["threads"] > 1)
      plan["cut_by"] = sharers > 1 ? "vectors" : "the products between halves";
    if (route == Route::halves) plan["first_half"] = first_half(job.order());
  }

  Tuning tuning;
  Index threads;
  Json plan{};
};

std::string text_of(const Json& value) {
  if (value.is_boolean()) return value ? "yes" : "no";
  if (!value.is_array()) return value.is_string() ? value.get<std::string>() : value.dump();
  std::string text;
  for (const Json& size : value) text += (text.empty() ? "" : " x ") + size.dump();
  return text;
}

}  // namespace

void explain(const ExplainOptions& options) {
  const Machine here = this_machine();
  const auto machine = described(here, options.machine);
  if (!machine) {
    throw std::invalid_argument(
        "--machine: expected some of isa=avx2, l2=512k, cores=64, domains=8 "
        "and nodes=2, with commas between, but got '" +
        options.machine + "'");
  }
  const int usual = machine->cores == here.cores ? ridgeblas_get_num_threads() : machine->cores;
  Planner planner{Tuning::of(machine->isa, machine->l2),
                  std::min(options.threads > 0 ? options.threads : usual, machine->cores)};
  Backend backend = Backend::of<Planner>(nullptr);
  backend.state = &planner;

  const std::vector<Case> cases = parse_cases(options.cases, false);
  void* const library = dlopen(our_library().path.c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  Json plans = Json::array();
  for (Case c : cases) {
    if (c.is_add())
      throw std::invalid_argument("add: is one pass over its elements, and has no plan");
    // No element is read, so only the operands' alignment matters, and that they are apart.
    alignas(kLineBytes) char result[2 * kLineBytes] = {};
    if (c.operands[2].storage == Storage::returned) c.operands[2].start = 0;
    planner.plan = {{"case", c.text}, {"route", "none"}};
    const Backend* const real = detail::default_backend.exchange(&backend);
    time_blas(c, result, symbol_in(library, c.name + "_"), 1);
    detail::default_backend = real;
    plans.push_back(planner.plan);
  }
  const Json described{{"isa", name_of(machine->isa)},
                       {"l2", machine->l2},
                       {"cores", machine->cores},
                       {"domains", machine->domains},
                       {"nodes", machine->nodes}};
  if (options.json)
    return fmt::print("{}\n", Json{{"machine", described}, {"plans", plans}}.dump(2));
  std::string line;
  for (const auto& item : described.items())
    line += fmt::format(", {}={}", item.key(), text_of(item.value()));
  fmt::print("{:14}{}\n", "machine", line.substr(2));
  for (const Json& plan : plans) {
    fmt::print("\n");
    for (const auto& item : plan.items())
      fmt::print("{:14}{}\n", item.key(), text_of(item.value()));
  }
}

}  // namespace ridge::cli
