# Builds with the sanitizers that KERF_SANITIZE lists, as the presets `address` and `thread` do. Any report is fatal.
add_compile_options(-O1 -fsanitize=${KERF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${KERF_SANITIZE})

# Archer tells the thread sanitizer how OpenMP's threads wait for each other.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libarcher.so OUTPUT_VARIABLE archer
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(KERF_SANITIZER_ENVIRONMENT
    ASAN_OPTIONS=use_sigaltstack=0 # PoCL replaces the signal stack, which the sanitizer then fails to free.
    UBSAN_OPTIONS=print_stacktrace=1
    OMP_TOOL_LIBRARIES=${archer}
    TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1)
