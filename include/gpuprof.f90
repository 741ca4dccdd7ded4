! libgpuprof for Fortran 2008. Compile this file with your program, and link with -lgpuprof.
!
! The procedures are those of gpuprof.h, which says what each does. Names lose their trailing
! blanks. None stops the program: `stat` gets the status, and prof_last_error() gives the cause.
module gpuprof
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64, output_unit
    implicit none
    private

    public :: prof_init, prof_shutdown, prof_flush, prof_pause, prof_resume, prof_last_error
    public :: prof_start, prof_stop, prof_record, prof_record_percent
    public :: prof_span_begin, prof_span_enter, prof_span_leave, prof_span_end
    public :: prof_read, prof_read_last, prof_counter, prof_sample_free, prof_report

    integer, parameter, public :: PROF_OK = 0, PROF_PENDING = 1, PROF_ERR_INVALID = 2, &
        PROF_ERR_NOT_FOUND = 3, PROF_ERR_TYPE = 4, PROF_ERR_STATE = 5, PROF_ERR_LIMIT = 6, &
        PROF_ERR_NO_MEMORY = 7, PROF_ERR_UNAVAILABLE = 8, PROF_ERR_IO = 9, &
        PROF_ERR_PERMISSION = 10, PROF_ERR_BUSY = 11, PROF_ERR_UNSUPPORTED = 12, &
        PROF_ERR_LAUNCH = 13, PROF_ERR_FORMAT = 14
    integer, parameter, public :: PROF_REPORT_TEXT = 1, PROF_REPORT_JSON = 2
    integer(c_intptr_t), parameter, public :: PROF_NO_STREAM = -1
    integer, parameter :: PROF_COUNTER_INT = 1, PROF_COUNTER_DOUBLE = 3, PROF_COUNTER_PERCENT = 4

    type, public :: prof_span
        integer(c_int64_t), private :: handle = 0
    end type

    type, public :: prof_sample
        type(c_ptr), private :: handle = c_null_ptr
    end type

    ! An integer is recorded as Int, and a real as Double.
    interface prof_record
        module procedure record_int32, record_int64, record_real32, record_real64
    end interface

    ! A real takes any counter, and an integer all but Double and Percent. An error leaves it alone.
    interface prof_counter
        module procedure counter_int64, counter_real64
    end interface

    interface
        integer(c_int) function c_shutdown() bind(c, name="prof_shutdown")
            import
        end function
        integer(c_int) function c_pause() bind(c, name="prof_pause")
            import
        end function
        integer(c_int) function c_resume() bind(c, name="prof_resume")
            import
        end function
        integer(c_int) function c_stop() bind(c, name="prof_stop")
            import
        end function
        integer(c_int) function c_span_leave() bind(c, name="prof_span_leave")
            import
        end function
        integer(c_int) function c_init(options) bind(c, name="prof_init")
            import
            type(c_ptr), value :: options
        end function
        integer(c_int) function c_flush(bytes) bind(c, name="prof_flush")
            import
            type(c_ptr), value :: bytes
        end function
        integer(c_int) function c_counter_type_of(counter) bind(c, name="prof_counter_type_of")
            import
            type(c_ptr), value :: counter
        end function
        integer(c_int) function c_fclose(file) bind(c, name="fclose")
            import
            type(c_ptr), value :: file
        end function
        integer(c_int) function c_span_enter(span) bind(c, name="prof_span_enter")
            import
            integer(c_int64_t), value :: span
        end function
        integer(c_int) function c_span_end(span) bind(c, name="prof_span_end")
            import
            integer(c_int64_t), value :: span
        end function
        integer(c_int) function c_record_double(name, number) bind(c, name="prof_record_double")
            import
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: number
        end function
        integer(c_int) function c_record_percent(name, number) bind(c, name="prof_record_percent")
            import
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: number
        end function
        integer(c_int) function c_read(region, sample) bind(c, name="prof_read")
            import
            character(kind=c_char), intent(in) :: region(*)
            type(c_ptr), intent(out) :: sample
        end function
        integer(c_int) function c_read_last(region, sample) bind(c, name="prof_read_last")
            import
            character(kind=c_char), intent(in) :: region(*)
            type(c_ptr), intent(out) :: sample
        end function
        integer(c_int) function c_counter_int(counter, number) bind(c, name="prof_counter_int")
            import
            type(c_ptr), value :: counter
            integer(c_int64_t), intent(inout) :: number
        end function
        integer(c_int) function c_counter_uint(counter, number) bind(c, name="prof_counter_uint")
            import
            type(c_ptr), value :: counter
            integer(c_int64_t), intent(inout) :: number
        end function
        integer(c_int) function c_start(name, stream) bind(c, name="prof_start")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_intptr_t), value :: stream
        end function
        integer(c_int) function c_record_int(name, number) bind(c, name="prof_record_int")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int64_t), value :: number
        end function
        integer(c_int) function c_span_begin(name, span) bind(c, name="prof_span_begin")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int64_t), intent(out) :: span
        end function
        type(c_ptr) function c_sample_find(sample, name) bind(c, name="prof_sample_find")
            import
            type(c_ptr), value :: sample
            character(kind=c_char), intent(in) :: name(*)
        end function
        integer(c_int) function c_counter_double(counter, number) &
            bind(c, name="prof_counter_double")
            import
            type(c_ptr), value :: counter
            real(c_double), intent(inout) :: number
        end function
        subroutine c_sample_free(sample) bind(c, name="prof_sample_free")
            import
            type(c_ptr), value :: sample
        end subroutine
        integer(c_int) function c_report(format, file) bind(c, name="prof_report")
            import
            integer(c_int), value :: format
            type(c_ptr), value :: file
        end function
        pure type(c_ptr) function c_last_error() bind(c, name="prof_last_error")
            import
        end function
        pure integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
        type(c_ptr) function c_open_memstream(text, length) bind(c, name="open_memstream")
            import
            type(c_ptr), value :: text, length
        end function
        subroutine c_free(memory) bind(c, name="free")
            import
            type(c_ptr), value :: memory
        end subroutine
    end interface

contains

    pure function c_text(name)
        character(*), intent(in) :: name
        character(len_trim(name) + 1, c_char) :: c_text
        c_text = trim(name)//c_null_char
    end function

    function fortran_text(text)
        type(c_ptr), intent(in) :: text
        character(c_strlen(text)) :: fortran_text
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(text, letters, [len(fortran_text)])
        if (size(letters) > 0) fortran_text = transfer(letters, fortran_text)
    end function

    ! By value, so that the call that gives the status is made even without `stat`.
    subroutine give(status, stat)
        integer(c_int), value :: status
        integer, intent(out), optional :: stat
        if (present(stat)) stat = status
    end subroutine

    function prof_last_error() result(text)
        character(c_strlen(c_last_error())) :: text
        text = fortran_text(c_last_error())
    end function

    ! The options are the GPUPROF_* variables.
    subroutine prof_init(stat)
        integer, intent(out), optional :: stat
        call give(c_init(c_null_ptr), stat)
    end subroutine

    subroutine prof_shutdown(stat)
        integer, intent(out), optional :: stat
        call give(c_shutdown(), stat)
    end subroutine

    subroutine prof_flush(stat)
        integer, intent(out), optional :: stat
        call give(c_flush(c_null_ptr), stat)
    end subroutine

    subroutine prof_pause(stat)
        integer, intent(out), optional :: stat
        call give(c_pause(), stat)
    end subroutine

    subroutine prof_resume(stat)
        integer, intent(out), optional :: stat
        call give(c_resume(), stat)
    end subroutine

    ! A stream is an integer of CUDA Fortran's cuda_stream_kind; 0 is the legacy stream.
    subroutine prof_start(name, stream, stat)
        character(*), intent(in) :: name
        integer(c_intptr_t), intent(in), optional :: stream
        integer, intent(out), optional :: stat
        integer(c_intptr_t) :: chosen
        chosen = PROF_NO_STREAM
        if (present(stream)) chosen = stream
        call give(c_start(c_text(name), chosen), stat)
    end subroutine

    subroutine prof_stop(stat)
        integer, intent(out), optional :: stat
        call give(c_stop(), stat)
    end subroutine

    subroutine record_int32(name, value, stat)
        character(*), intent(in) :: name
        integer(int32), intent(in) :: value
        integer, intent(out), optional :: stat
        call record_int64(name, int(value, int64), stat)
    end subroutine

    subroutine record_int64(name, value, stat)
        character(*), intent(in) :: name
        integer(int64), intent(in) :: value
        integer, intent(out), optional :: stat
        call give(c_record_int(c_text(name), value), stat)
    end subroutine

    subroutine record_real32(name, value, stat)
        character(*), intent(in) :: name
        real(real32), intent(in) :: value
        integer, intent(out), optional :: stat
        call record_real64(name, real(value, real64), stat)
    end subroutine

    subroutine record_real64(name, value, stat)
        character(*), intent(in) :: name
        real(real64), intent(in) :: value
        integer, intent(out), optional :: stat
        call give(c_record_double(c_text(name), value), stat)
    end subroutine

    subroutine prof_record_percent(name, value, stat)
        character(*), intent(in) :: name
        real(real64), intent(in) :: value
        integer, intent(out), optional :: stat
        call give(c_record_percent(c_text(name), value), stat)
    end subroutine

    subroutine prof_span_begin(name, span, stat)
        character(*), intent(in) :: name
        type(prof_span), intent(out) :: span
        integer, intent(out), optional :: stat
        call give(c_span_begin(c_text(name), span%handle), stat)
    end subroutine

    subroutine prof_span_enter(span, stat)
        type(prof_span), intent(in) :: span
        integer, intent(out), optional :: stat
        call give(c_span_enter(span%handle), stat)
    end subroutine

    subroutine prof_span_leave(stat)
        integer, intent(out), optional :: stat
        call give(c_span_leave(), stat)
    end subroutine

    subroutine prof_span_end(span, stat)
        type(prof_span), intent(in) :: span
        integer, intent(out), optional :: stat
        call give(c_span_end(span%handle), stat)
    end subroutine

    ! Each read takes one prof_sample_free().
    subroutine prof_read(region, totals, stat)
        character(*), intent(in) :: region
        type(prof_sample), intent(out) :: totals
        integer, intent(out), optional :: stat
        call give(c_read(c_text(region), totals%handle), stat)
    end subroutine

    subroutine prof_read_last(region, last, stat)
        character(*), intent(in) :: region
        type(prof_sample), intent(out) :: last
        integer, intent(out), optional :: stat
        call give(c_read_last(c_text(region), last%handle), stat)
    end subroutine

    subroutine prof_sample_free(sample)
        type(prof_sample), intent(inout) :: sample
        call c_sample_free(sample%handle)
        sample%handle = c_null_ptr
    end subroutine

    ! `stat` is required here, since a counter that was not measured is absent.
    subroutine counter_int64(sample, name, value, stat)
        type(prof_sample), intent(in) :: sample
        character(*), intent(in) :: name
        integer(int64), intent(inout) :: value
        integer, intent(out) :: stat
        type(c_ptr) :: counter
        counter = c_sample_find(sample%handle, c_text(name))
        if (c_counter_type_of(counter) == PROF_COUNTER_INT) then
            stat = c_counter_int(counter, value)
        else
            stat = c_counter_uint(counter, value)
        end if
    end subroutine

    subroutine counter_real64(sample, name, value, stat)
        type(prof_sample), intent(in) :: sample
        character(*), intent(in) :: name
        real(real64), intent(inout) :: value
        integer, intent(out) :: stat
        type(c_ptr) :: counter
        integer(int64) :: whole
        counter = c_sample_find(sample%handle, c_text(name))
        select case (c_counter_type_of(counter))
        case (PROF_COUNTER_DOUBLE, PROF_COUNTER_PERCENT)
            stat = c_counter_double(counter, value)
        case default
            whole = 0
            call counter_int64(sample, name, whole, stat)
            if (stat == PROF_OK) value = real(whole, real64)
        end select
    end subroutine

    ! Through a Fortran unit, so that it keeps its place in the program's own output.
    subroutine prof_report(format, unit, stat)
        integer, intent(in), optional :: format, unit
        integer, intent(out), optional :: stat
        type(c_ptr), target, volatile :: text
        integer(c_size_t), target, volatile :: length
        type(c_ptr) :: file
        integer :: chosen_format, chosen_unit, status
        chosen_format = PROF_REPORT_TEXT
        if (present(format)) chosen_format = format
        chosen_unit = output_unit
        if (present(unit)) chosen_unit = unit

        text = c_null_ptr
        file = c_open_memstream(c_loc(text), c_loc(length))
        status = PROF_ERR_NO_MEMORY
        if (c_associated(file)) then
            status = c_report(chosen_format, file)
            if (c_fclose(file) /= 0) status = PROF_ERR_NO_MEMORY
        end if
        if (c_associated(text)) call write_lines(chosen_unit, fortran_text(text), status)
        call c_free(text)
        call give(status, stat)
    end subroutine

    subroutine write_lines(unit, text, status)
        integer, intent(in) :: unit
        character(*), intent(in) :: text
        integer, intent(inout) :: status
        integer :: from, length, error
        from = 1
        error = 0
        do while (from <= len(text) .and. error == 0)
            length = index(text(from:), c_new_line) - 1
            if (length < 0) length = len(text(from:))
            write (unit, "(a)", iostat=error) text(from:from + length - 1)
            from = from + length + 1
        end do
        if (error /= 0) status = PROF_ERR_IO
    end subroutine

end module
