! A triangular nest whose iterations all differ.
program cholesky
  implicit none
  real(8), allocatable :: a(:, :)
  character(32) :: word
  integer :: n, i, j, k

  call get_command_argument(1, word)
  read (word, *) n
  allocate (a(n, n))
  do j = 1, n
    do i = 1, n
      a(i, j) = 1d0/(i + j)
    end do
    a(j, j) = n
  end do
  do k = 1, n
    if (a(k, k) <= 0) error stop 'not positive definite'
    a(k, k) = sqrt(a(k, k))
    do i = k + 1, n
      a(i, k) = a(i, k)/a(k, k)
    end do
    do j = k + 1, n
      do i = j, n
        a(i, j) = a(i, j) - a(i, k)*a(j, k)
      end do
    end do
  end do
  print *, a(n, n)
end program
