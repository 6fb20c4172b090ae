// dgmm and the copies of triangles.
#include "device/simt/moves.h"

namespace ridge::cuda {
namespace {

template <class T>
struct Scaled : DiagonalProduct<T> {
  RIDGE_DEVICE T source(bool active, Index i, Index j) const {
    return read_if(active, this->x, this->side == Side::left ? i : j) *
           conjugate_if(this->a.conjugated, read_if(active, this->a.at(i, j)));
  }
  RIDGE_DEVICE T* target(Index i, Index j) const { return this->c.column(j) + i; }
};

template <class T>
struct Copied : TriangleCopy<T> {
  RIDGE_DEVICE T source(bool active, Index i, Index j) const {
    const T* const from = this->unpacks ? this->packed.column(j) + i : this->full.at(i, j);
    return conjugate_if(this->conjugates, read_if(active, from));
  }
  RIDGE_DEVICE T* target(Index i, Index j) const {
    return this->unpacks ? const_cast<T*>(this->full.at(i, j)) : this->packed.column(j) + i;
  }
};

}  // namespace

template <class T>
void run(Queue& queue, const DiagonalProduct<T>& job) {
  move_elements(queue, Scaled<T>{job}, job.c);
}

template <class T>
void run(Queue& queue, const TriangleCopy<T>& job) {
  move_elements(queue, Copied<T>{job}, job.packed);
}

RIDGE_RUNS(DiagonalProduct)
RIDGE_RUNS(TriangleCopy)

}  // namespace ridge::cuda
