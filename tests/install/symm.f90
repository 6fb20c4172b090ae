program symm
  real :: a(4) = [1, 99, 2, 3], b(4) = [1, 1, 0, 1], c(4)
  call ssymm('L', 'U', 2, 2, 1.0, a, 2, b, 2, 0.0, c, 2)
  print '(*(g0, :, " "))', nint(c)
end program
