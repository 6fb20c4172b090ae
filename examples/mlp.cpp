// The forward and backward pass of a two-layer perceptron, in five calls and no other pass over a
// matrix. With any argument it prints every matrix, which scripts/check-mixed compares with
// PyTorch.
#include <ridge/ridge.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

using namespace ridge;

namespace {

template <class T>
struct Array {
  Array(const Array&) = delete;
  Array(Index rows, Index cols) : values(rows * cols), view(row_major(values.data(), rows, cols)) {}
  Array(Index rows, Index cols, float size, std::mt19937& random) : Array(rows, cols) {
    for (T& value : values) value = T(std::uniform_real_distribution(-size, size)(random));
  }

  void print(const char* name) const {
    std::printf("%s %d", name, static_cast<int>(view.rows()));
    for (const T value : values) std::printf(" %.17g", static_cast<float>(value));
    std::printf("\n");
  }
  double squares() const {
    double sum = 0;
    for (const T value : values) sum += value * value;
    return sum;
  }

  std::vector<T> values;
  Matrix<T> view;
};

}  // namespace

int main(int argc, char**) {
  constexpr Index kSamples = 50, kInputs = 70, kHidden = 130, kOutputs = 10;
  const Context ctx;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same data on every run.
  const Array<BFloat16> x(kSamples, kInputs, 2, random);
  const Array<BFloat16> w1(kInputs, kHidden, 0.3, random), w2(kHidden, kOutputs, 0.2, random);
  Array<float> b1(1, kHidden, 1, random), b2(1, kOutputs, 1, random);
  Array<float> target(kSamples, kOutputs, 1, random);
  Array<float> z(kSamples, kHidden), h(kSamples, kHidden), error(kSamples, kOutputs);
  Array<float> dz(kSamples, kHidden), dw1(kInputs, kHidden), dw2(kHidden, kOutputs);
  Array<float> db1(1, kHidden), db2(1, kOutputs);

  // The loss is half the squared error, so the error is also the gradient of the output.
  const auto forward = [&] {
    matmul(ctx, x.view, w1.view, h.view,
           {.bias = b1.view, .activation = Activation::gelu_tanh, .pre_activation = z.view});
    matmul(ctx, h.view, w2.view, error.view,
           {.beta = -1, .c = target.view, .bias = b2.view, .bias_gradient = db2.view});
    return error.squares() / 2;
  };
  const double loss = forward();
  matmul(ctx, transposed(h.view), error.view, dw2.view);
  matmul(ctx, error.view, transposed(w2.view), dz.view,
         {.activation = Activation::gelu_tanh, .gradient_at = z.view, .bias_gradient = db1.view});
  matmul(ctx, transposed(x.view), dz.view, dw1.view);

  if (argc > 1) {
    x.print("x"), w1.print("w1"), b1.print("b1"), w2.print("w2"), b2.print("b2");
    target.print("target"), h.print("h"), error.print("error");
    dw1.print("dw1"), db1.print("db1"), dw2.print("dw2"), db2.print("db2");
    return 0;
  }

  // A small step down b1's gradient lowers the loss by the step times that gradient's squares.
  constexpr double kStep = 1e-4;
  convert(ctx, db1.view, b1.view, {.alpha = -kStep, .beta = 1, .addend = b1.view});
  const double fall = loss - forward();
  const double predicted = kStep * db1.squares();
  std::printf("loss %.3f; a step lowers it by %.4f, and its gradient predicts %.4f\n", loss, fall,
              predicted);
  return std::abs(fall / predicted - 1) < 0.01 ? 0 : 1;
}
