! One routine, called on data that fits in the first cache and on data that fits in none.
subroutine blend(n, weight, x, y)
  implicit none
  integer :: n, i
  real(8) :: weight, x(n), y(n)

  do i = 1, n
    y(i) = (1 - weight)*y(i) + weight*x(i)
  end do
end subroutine

program two_sizes
  implicit none
  real(8), allocatable :: x(:), y(:)
  real(8) :: p(200), q(200)
  character(32) :: word
  integer :: n, steps, step, k

  call get_command_argument(1, word)
  read (word, *) n
  call get_command_argument(2, word)
  read (word, *) steps
  allocate (x(n), y(n))
  x = 1; y = 2; p = 3; q = 4
  do step = 1, steps
    call blend(n, 0.1d0, x, y)
    do k = 1, n/100
      call blend(200, 0.5d0, p, q)
    end do
  end do
  print *, y(n), q(200)
end program
