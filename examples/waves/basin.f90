! The state of a square basin of shallow water.
module basin
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: gravity = 9.81_dp, depth = 10.0_dp, spacing = 1.0_dp

  type :: water
    integer :: n
    real(dp), allocatable :: height(:, :), u(:, :), v(:, :)
  end type water

contains

  subroutine fill(state, n)
    type(water), intent(out) :: state
    integer, intent(in) :: n
    integer :: i, j

    state%n = n
    allocate (state%height(n, n), state%u(n + 1, n), state%v(n, n + 1))
    state%u = 0
    state%v = 0
    do j = 1, n
      do i = 1, n
        state%height(i, j) = 1 / (1 + 100 * (real(i - n / 2, dp)**2 + real(j - n / 3, dp)**2) / n**2)
      end do
    end do
  end subroutine fill
end module basin
