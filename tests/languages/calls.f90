! Makes each call of the module and checks what it gives. The JSON report goes to the file that the
! argument names.
program calls
    use, intrinsic :: iso_c_binding, only: c_intptr_t
    use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
    use gpuprof
    implicit none

    integer :: stat

    call require(len(prof_last_error()) == 0, "no error at first")
    call prof_init(stat)
    call require(stat == PROF_OK, "init")
    call counters()
    call spans()
    call errors()
    call report()
    call prof_shutdown(stat)
    call require(stat == PROF_OK, "shutdown")

contains

    subroutine require(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (holds) return
        write (error_unit, "(4a)") "failed: ", what, "; last error: ", prof_last_error()
        error stop
    end subroutine

    subroutine require_counter(sample, name, expected)
        type(prof_sample), intent(in) :: sample
        character(*), intent(in) :: name
        real(real64), intent(in) :: expected
        real(real64) :: value
        value = 0
        call prof_counter(sample, name, value, stat)
        call require(stat == PROF_OK .and. abs(value - expected) < 1d-9, name)
    end subroutine

    subroutine counters()
        character(32) :: padded
        character(*), parameter :: longer = "step and more"
        type(prof_sample) :: sample
        integer(int64) :: whole
        integer :: i
        padded = "step"
        do i = 1, 4
            if (i == 4) call prof_pause()
            call prof_start(padded, 0_c_intptr_t)
            call prof_record("small   ", -i)
            call prof_record("large", 2_int64**60 + i)
            call prof_record("single", 0.5)
            call prof_record("flops", 1)
            call prof_record("overflows", huge(1d0))
            call prof_record("overflows", huge(1d0))
            call prof_record("double", 0.1d0*i)
            call prof_record_percent("share", 10d0*i)
            call prof_stop()
        end do
        call prof_resume()
        call prof_flush(stat)
        call require(stat == PROF_OK, "flush")

        call prof_read(longer(:4), sample)
        call require_counter(sample, "calls ", 3d0)
        call require_counter(sample, "small.total", -6d0)
        call require_counter(sample, "single.total", 1.5d0)
        call require_counter(sample, "double.total", 0.6d0)
        call require_counter(sample, "share.mean", 20d0)
        whole = 0
        call prof_counter(sample, "large.total", whole, stat)
        call require(whole == 3*2_int64**60 + 6, "all 64 bits")
        whole = 7
        call prof_counter(sample, "double.total", whole, stat)
        call require(stat == PROF_ERR_TYPE .and. whole == 7, "a real is no integer")
        call prof_counter(sample, "absent", whole, stat)
        call require(stat == PROF_ERR_NOT_FOUND .and. whole == 7, "an absent counter")
        call prof_sample_free(sample)
        call prof_sample_free(sample)

        call prof_read_last("step", sample)
        call require_counter(sample, "small", -3d0)
        call prof_sample_free(sample)
    end subroutine

    subroutine spans()
        type(prof_span) :: request
        type(prof_sample) :: sample
        integer :: i
        call prof_span_begin("request  ", request, stat)
        call require(stat == PROF_OK, "span")
        !$omp parallel do num_threads(4)
        do i = 1, 8
            call prof_span_enter(request)
            call prof_record("tokens", i)
            call prof_start("decode")
            call prof_stop()
            call prof_span_leave()
        end do
        call prof_span_end(request)
        call prof_read("request", sample)
        call require_counter(sample, "calls", 1d0)
        call require_counter(sample, "tokens.total", 36d0)
        call prof_sample_free(sample)
    end subroutine

    subroutine errors()
        type(prof_sample) :: sample
        call prof_stop(stat)
        call require(stat == PROF_ERR_STATE, "a stop without a start")
        call prof_start("   ", stat=stat)
        call require(stat == PROF_ERR_INVALID, "a blank name")
        call require(prof_last_error() == "the name is empty", "its message")
        call prof_stop()
        call prof_read("never", sample, stat)
        call require(stat == PROF_ERR_NOT_FOUND, "an unknown region")
        call require(index(prof_last_error(), '"never"') > 0, "its message")
        call prof_report(99, stat=stat)
        call require(stat == PROF_ERR_INVALID, "a bad format")
    end subroutine

    subroutine report()
        character(4096) :: path
        integer :: unit
        call get_command_argument(1, path)
        open (newunit=unit, file=path, action="write")
        call prof_report(PROF_REPORT_JSON, unit, stat)
        call require(stat == PROF_OK, "report")
        close (unit)
        open (newunit=unit, file=path, action="read")
        call prof_report(unit=unit, stat=stat)
        call require(stat == PROF_ERR_IO, "a unit that cannot be written")
        close (unit)
    end subroutine

end program
