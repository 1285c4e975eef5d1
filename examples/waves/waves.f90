! Waves in a basin. Reads its settings from standard input, as in waves.nml, and writes gauge.txt.
program waves
  use basin
  use scheme
  implicit none
  type(water) :: state
  integer :: cells = 100, step, gauge
  real(dp) :: duration = 1, dt
  namelist /settings/ cells, duration

  read (*, nml=settings)
  if (cells < 4) error stop 'waves: cells must be at least 4'
  dt = 0.5_dp * spacing / sqrt(gravity * depth)
  call fill(state, cells)

  open (newunit=gauge, file='gauge.txt', status='replace')
  do step = 1, nint(duration / dt)
    call advance(state%height, state%u, state%v, dt)
    if (mod(step, 100) == 0) write (gauge, '(f12.3, es14.5)') step * dt, state%height(cells / 2, cells / 2)
  end do
  close (gauge)
  print '(a, f10.5)', 'highest wave: ', maxval(state%height)
end program waves
