! One time loop that goes through three phases, bound in turn by arithmetic, by bandwidth and by latency.
program phases
  implicit none
  real(8), allocatable :: a(:, :), b(:, :)
  character(32) :: word
  integer :: n, steps, step, i, j

  call get_command_argument(1, word)
  read (word, *) n
  call get_command_argument(2, word)
  read (word, *) steps
  allocate (a(n, n), b(n, n))
  a = 0.5d0
  b = 0.25d0
  do step = 1, steps
    if (step <= steps/5) then
      do j = 1, n
        do i = 1, n
          a(i, j) = cos(a(i, j)) + 1d-3*b(i, j)
        end do
      end do
    else if (step <= 4*steps/5) then
      b = 0.5d0*(a + b)
    else
      do j = 1, n
        do i = 1, n
          a(i, j) = 0.5d0*(a(i, j) + b(j, i))
        end do
      end do
    end if
  end do
  print *, sum(a)
end program
