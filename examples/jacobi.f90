! Times a Jacobi solver from Fortran, and reads its own figures.
!
!   gfortran PREFIX/include/gpuprof.f90 jacobi.f90 -LPREFIX/lib -lgpuprof
program jacobi
    use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
    use gpuprof
    implicit none

    integer, parameter :: n = 256, sweeps = 100
    real(real64), allocatable :: grid(:, :), next(:, :)
    type(prof_sample) :: totals
    integer(int64) :: flops = 0, ns = 0
    integer :: sweep, stat

    allocate (grid(0:n + 1, 0:n + 1), next(n, n), source=0.0_real64)
    grid(0, :) = 1

    call prof_start("solve")
    do sweep = 1, sweeps
        call prof_start("sweep")
        next = (grid(:n - 1, 1:n) + grid(2:, 1:n) + grid(1:n, :n - 1) + grid(1:n, 2:))/4
        call prof_record("flops", 4*n*n)
        call prof_stop()
        call prof_start("update")
        call prof_record("change", maxval(abs(next - grid(1:n, 1:n))))
        grid(1:n, 1:n) = next
        call prof_stop()
    end do
    call prof_stop()

    call prof_read("sweep", totals, stat)
    if (stat == PROF_OK) call prof_counter(totals, "flops.total", flops, stat)
    if (stat == PROF_OK) call prof_counter(totals, "host_ns.total", ns, stat)
    call prof_sample_free(totals)
    if (stat /= PROF_OK) then
        write (error_unit, "(2a)") "gpuprof: ", prof_last_error()
        error stop
    end if
    print "(a, i0, a, i0, a, /)", "sweep: ", flops, " flops in ", ns, " ns on the host"
    call prof_report()
    deallocate (grid, next)
end program
