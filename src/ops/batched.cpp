#include <ridge/batched.h>

#include <cstring>

#include "ops/call.h"

namespace ridge {
namespace {

using batched::Factorings;
using batched::Members;
using batched::Products;
using batched::Task;
using detail::Access;
using detail::In;
using std::to_string;

template <class T>
Members<T> members(const Batch<Matrix<T>>& all) {
  const detail::Form& form = Access::form(all.first());
  const Members<T> stored{{all.first().data(), form.rows, form.cols, 1, form.ld},
                          all.pointers(),
                          all.stride(),
                          0,
                          form.conjugated};
  return form.transposed ? stored.transposed() : stored;
}

template <class T>
Members<T> members(const Batch<Vector<T>>& all) {
  const Vector<T>& x = all.first();
  return {{x.data(), x.size(), 1, x.stride(), 0},
          all.pointers(),
          all.stride(),
          x.stride() < 0 ? (1 - x.size()) * x.stride() : 0,
          Access::is_conjugated(x)};
}

// Tasks say which of their operands they write.
template <class T>
Members<T> without_const(const Members<const T>& a) {
  const auto& [data, rows, cols, row_step, col_step] = a.shape;
  return {{const_cast<T*>(data), rows, cols, row_step, col_step},
          const_cast<T* const*>(a.pointers),
          a.stride};
}

// A batch with its type erased.
struct Operand : ops::Argument {
  template <class Member>
  Operand(const char* name, const Batch<Member>& all)
      : Argument(name, all.first()),
        count(all.count()),
        stride(all.stride()),
        pointers(all.pointers()),
        is_strided(all.is_strided()) {}

  Index count;
  Index stride;
  const void* pointers;
  bool is_strided;
};

class BatchCheck : public ops::Check {
 public:
  BatchCheck(const Context& ctx, const char* operation, std::initializer_list<Operand> operands,
             ops::Rules rules = {})
      : Check(operation, {}, rules),
        on_gpu_(ops::backend_of(ctx).has_own_memory),
        operation_(operation) {
    const Index count = operands.begin()->count;
    for (const Operand& a : operands) {
      const Check alone(operation, {a});
      if (a.count < 0) fail(a, "has count " + to_string(a.count) + "; expected 0 or more");
      if (a.count != count) {
        fail(a, "has count " + to_string(a.count) + "; expected " + to_string(count));
      }
      const double span = static_cast<double>(a.stride) * static_cast<double>(count);
      if (std::abs(span) * static_cast<double>(a.element_bytes) > 0x1p56) {
        fail(a, "spans more than 2^56 bytes");
      }
    }
  }

  // Of overlaps, it sees those among the first members of strided batches.
  void memory(const Operand& output, std::initializer_list<Operand> inputs = {},
              bool inputs_are_read = true) const {
    if (!exists(output)) return;
    if (output.is_strided && output.count > 1) {
      Argument next = output;
      next.name = "its next member";
      next.data = static_cast<const char*>(output.data) + output.stride * output.element_bytes;
      Check(operation_, {}).memory(output, {next});
    }
    for (const Operand& input : inputs) {
      if (!inputs_are_read || !exists(input) || !input.is_strided || !output.is_strided) continue;
      Check::memory(output, {input});
      if (input.data == output.data && input.stride != output.stride && output.count > 1) {
        fail(output, std::string("starts where ") + input.name + " does, but has another stride");
      }
    }
  }

 private:
  using Argument = ops::Argument;

  void fail(const Operand& a, const std::string& complaint) const {
    that(false, (a.name + (" " + complaint)).c_str());
  }

  // False if it is empty, and an error if it lacks memory.
  bool exists(const Operand& a) const {
    if (a.count == 0 || a.rows() == 0 || a.cols() == 0) return false;
    if ((a.is_strided ? a.data : a.pointers) == nullptr) fail(a, "is a null pointer");
    for (Index i = 0; !a.is_strided && !on_gpu_ && i < a.count; ++i) {
      const void* member = nullptr;
      std::memcpy(static_cast<void*>(&member),
                  static_cast<const char*>(a.pointers) + i * sizeof member, sizeof member);
      if (member == nullptr) fail(a, "has a null pointer for member " + to_string(i));
    }
    return true;
  }

  bool on_gpu_;
  const char* operation_;
};

template <class T>
void check_group(const Context& ctx, const GemmGroup<T>& group) {
  const Operand a("a", group.a), b("b", group.b), c("c", group.c);
  const BatchCheck check(ctx, "gemm", {a, b, c});
  check.shape(b, a.cols(), b.cols());
  check.shape(c, a.rows(), b.cols());
  check.value(ctx, "beta", group.beta);
  check.memory(c, {a, b}, check.value(ctx, "alpha", group.alpha) != T{0});
}

template <class T>
void check_group(const Context& ctx, const GemvGroup<T>& group) {
  const Operand a("a", group.a), x("x", group.x), y("y", group.y);
  const BatchCheck check(ctx, "gemv", {a, x, y});
  check.size(x, a.cols());
  check.size(y, a.rows());
  check.value(ctx, "beta", group.beta);
  check.memory(y, {a, x}, check.value(ctx, "alpha", group.alpha) != T{0});
}

// A transposed C stores B^T A^T.
template <class T>
Products<T> products(const GemmGroup<T>& group) {
  const auto& [alpha, a, b, beta, c] = group;
  const Index count = c.first().rows() == 0 || c.first().cols() == 0 ? 0 : c.count();
  if (!Access::form(c.first()).transposed) {
    return {count, members(a), members(b), members(c)};
  }
  return {count, members(b).transposed(), members(a).transposed(), members(c).transposed()};
}

template <class T>
Products<T> products(const GemvGroup<T>& group) {
  const auto& [alpha, a, x, beta, y] = group;
  const Index count = x.first().size() == 0 || y.first().size() == 0 ? 0 : y.count();
  return {count, members(a), members(x), members(y), true};
}

template <class T, class Group>
void multiply(const Context& ctx, std::span<const Group> groups) {
  const Index count = std::ssize(groups);
  for (Index g = 0; detail::ContextAccess::checks_arguments(ctx) && g < count; ++g) {
    try {
      check_group(ctx, groups[g]);
    } catch (const Error& error) {
      if (count == 1) throw;
      throw Error(error.what() + (", in group " + to_string(g)));
    }
  }
  const job::Backend& on = ops::backend_of(ctx);
  const auto group = [&](Index g) {
    Products<T> p = products(groups[g]);
    p.alpha = ops::scale_of(on, groups[g].alpha);
    p.beta = ops::scale_of(on, groups[g].beta);
    return p;
  };
  on.run(batched::Groups<T>{count, &group, [](const void* source, Index g) {
                              return (*static_cast<decltype(&group)>(source))(g);
                            }});
}

template <class T>
void factor(const Context& ctx, const BatchCheck& check, const Factorings<T>& job) {
  check.that(std::max(job.a.shape.rows, job.a.shape.cols) <= INT32_MAX,
             "a member has over 2^31 - 1 rows or columns, which pivots and info cannot count");
  if (job.count != 0) ops::backend_of(ctx).run(job);
}

template <class T>
void invert_from(const Context& ctx, Task task, const Batch<Matrix<const T>>& a,
                 const std::int32_t* pivots, const Batch<Matrix<T>>& x, std::int32_t* info) {
  const Operand input(task == Task::getri ? "lu" : "a", a), output("x", x);
  const BatchCheck check(ctx, task == Task::getri ? "getri" : "invert", {input, output},
                         {.in_place = true});
  check.shape(input, input.rows(), input.rows());
  check.shape(output, input.rows(), input.rows());
  check.memory(output, {input});
  factor<T>(ctx, check,
            {task, x.count(), without_const(members(a)), members(x),
             const_cast<std::int32_t*>(pivots), info});
}

}  // namespace

template <class T, class>
void gemm(const Context& ctx, std::span<const GemmGroup<T>> groups) {
  multiply<T>(ctx, groups);
}

template <class T, class>
void gemv(const Context& ctx, std::span<const GemvGroup<T>> groups) {
  multiply<T>(ctx, groups);
}

template <class T, class>
void getrf(const Context& ctx, const Batch<Matrix<T>>& a, std::int32_t* pivots, std::int32_t* info,
           AtZeroPivot at_zero) {
  const BatchCheck check(ctx, "getrf", {{"a", a}});
  check.option("at_zero", at_zero);
  check.memory({"a", a});
  factor<T>(
      ctx, check,
      {Task::getrf, a.count(), members(a), {}, pivots, info, false, at_zero == AtZeroPivot::stop});
}

template <class T, class>
void getrs(const Context& ctx, const In<Batch<Matrix<const T>>>& lu, const std::int32_t* pivots,
           const Batch<Matrix<T>>& b, System system) {
  const BatchCheck check(ctx, "getrs", {{"lu", lu}, {"b", b}});
  const Index n = lu.first().rows();
  check.option("system", system);
  check.shape({"lu", lu.first()}, n, n);
  check.shape({"b", b.first()}, n, b.first().cols());
  check.memory({"b", b}, {{"lu", lu}});
  if (b.first().cols() == 0) return;
  factor<T>(ctx, check,
            {Task::getrs, b.count(), without_const(members(lu)), members(b),
             const_cast<std::int32_t*>(pivots), nullptr, system == System::transposed});
}

template <class T, class>
void getri(const Context& ctx, const In<Batch<Matrix<const T>>>& lu, const std::int32_t* pivots,
           const Batch<Matrix<T>>& x, std::int32_t* info) {
  invert_from(ctx, Task::getri, lu, pivots, x, info);
}

template <class T, class>
void invert(const Context& ctx, const In<Batch<Matrix<const T>>>& a, const Batch<Matrix<T>>& x,
            std::int32_t* info) {
  invert_from(ctx, Task::invert, a, nullptr, x, info);
}

template <class T, class>
void geqrf(const Context& ctx, const Batch<Matrix<T>>& a, const Batch<Vector<T>>& tau) {
  const BatchCheck check(ctx, "geqrf", {{"a", a}, {"tau", tau}});
  check.size({"tau", tau.first()}, std::min(a.first().rows(), a.first().cols()));
  check.memory({"a", a});
  check.memory({"tau", tau}, {{"a", a}});
  factor<T>(ctx, check, {Task::geqrf, a.count(), members(a), members(tau)});
}

// A wide A is the transpose of a tall one.
template <class T, class>
void gels(const Context& ctx, const Batch<Matrix<T>>& a, const Batch<Matrix<T>>& b,
          std::int32_t* info) {
  const BatchCheck check(ctx, "gels", {{"a", a}, {"b", b}});
  const bool wide = a.first().rows() < a.first().cols();
  check.shape({"b", b.first()}, wide ? a.first().cols() : a.first().rows(), b.first().cols());
  check.memory({"a", a});
  check.memory({"b", b}, {{"a", a}});
  factor<T>(ctx, check,
            {Task::gels, a.count(), wide ? members(a).transposed() : members(a), members(b),
             nullptr, info, wide});
}

#define RIDGE_INSTANTIATE_PRODUCTS(T)                                   \
  template void gemm<T>(const Context&, std::span<const GemmGroup<T>>); \
  template void gemv<T>(const Context&, std::span<const GemvGroup<T>>);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE_PRODUCTS)

#define RIDGE_INSTANTIATE(T, Read, Written)                                                   \
  template void getrf<T>(const Context&, Written, std::int32_t*, std::int32_t*, AtZeroPivot); \
  template void getrs<T>(const Context&, Read, const std::int32_t*, Written, System);         \
  template void getri<T>(const Context&, Read, const std::int32_t*, Written, std::int32_t*);  \
  template void invert<T>(const Context&, Read, Written, std::int32_t*);                      \
  template void geqrf<T>(const Context&, Written, const Batch<Vector<T>>&);                   \
  template void gels<T>(const Context&, Written, Written, std::int32_t*);
RIDGE_INSTANTIATE(float, const Batch<Matrix<const float>>&, const Batch<Matrix<float>>&)
RIDGE_INSTANTIATE(double, const Batch<Matrix<const double>>&, const Batch<Matrix<double>>&)

}  // namespace ridge
