# These apply to this directory and below, so a parent project's own flags stay as they are.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)

set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla
    -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wdouble-promotion)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings}>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(GPUPROF_WERROR)
    add_compile_options($<IF:$<COMPILE_LANGUAGE:CUDA>,-Werror=all-warnings,-Werror>)
endif()
if(GPUPROF_SANITIZE)
    add_compile_options(-fsanitize=${GPUPROF_SANITIZE} -fno-sanitize-recover=all -g)
    add_link_options(-fsanitize=${GPUPROF_SANITIZE})
endif()
