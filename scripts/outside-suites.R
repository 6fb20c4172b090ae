# R's linear algebra on the loaded BLAS, checked with R's own matrix product, which calls none.
set.seed(1)
n <- 200
a <- matrix(rnorm(n * n), n)
b <- matrix(rnorm(n * 70), n)
z <- matrix(complex(real = a, imaginary = t(a)), n)

times <- function(x, y) {
  saved <- options(matprod = "internal")
  on.exit(options(saved))
  x %*% y
}
report <- function(name, holds) cat(if (isTRUE(holds)) "PASS" else "FAIL", name, "\n")
# LAPACK's own criterion: an error under 30 n eps, relative to the largest entry.
check <- function(name, actual, expected) {
  report(name, max(Mod(actual - expected)) <= 30 * n * .Machine$double.eps * max(Mod(expected)))
}

options(matprod = "blas")
s <- times(t(a), a) + n * diag(n)
check("product", a %*% b, times(a, b))
check("matrix-vector product", a %*% b[, 1], times(a, b[, 1]))
check("complex product", z %*% z, times(z, z))
check("crossprod", crossprod(b), times(t(b), b))
check("tcrossprod", tcrossprod(b), times(b, t(b)))
check("solve", times(s, solve(s, b)), b)
r <- chol(s)
check("chol", times(t(r), r), s)
check("backsolve", times(r, backsolve(r, b)), b)
for (lapack in c(FALSE, TRUE)) {
  q <- qr(b, LAPACK = lapack)
  check("qr", times(qr.Q(q), qr.R(q)), b[, q$pivot])
}
d <- svd(b)
check("svd", times(d$u, d$d * t(d$v)), b)
for (m in list(s, a, z)) {
  e <- eigen(m)
  check("eigen", times(m, e$vectors), t(e$values * t(e$vectors)))
}
check("lm", lm.fit(b, times(b, 1:70))$coefficients, 1:70)
report("NaN times zero", is.nan(matrix(c(Inf, NaN), 2) %*% matrix(0, 1, 2))[2, 2])
