! One forward-backward step of the linear shallow-water equations, on a staggered grid.
module scheme
  use basin
  implicit none

contains

  subroutine advance(height, u, v, dt)
    real(dp), contiguous, intent(inout) :: height(:, :), u(:, :), v(:, :)
    real(dp), intent(in) :: dt
    integer :: i, j, n

    n = size(height, 1)
    do j = 1, n
      u(2:n, j) = u(2:n, j) - gravity * dt / spacing * (height(2:n, j) - height(1:n - 1, j))
    end do
    do j = 2, n
      v(:, j) = v(:, j) - gravity * dt / spacing * (height(:, j) - height(:, j - 1))
    end do
    do j = 1, n
      do i = 1, n
        height(i, j) = height(i, j) - depth * dt / spacing * (u(i + 1, j) - u(i, j) + v(i, j + 1) - v(i, j))
      end do
    end do
  end subroutine advance
end module scheme
