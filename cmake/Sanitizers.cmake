# Builds with the sanitizers that KERF_SANITIZE lists, as the presets `address` and `thread` do. Any report is fatal.
add_compile_options(-O1 -fsanitize=${KERF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${KERF_SANITIZE})

set(suppressions ${PROJECT_SOURCE_DIR}/tests/sanitizers)
set(KERF_SANITIZER_ENVIRONMENT
    ASAN_OPTIONS=use_sigaltstack=0 # PoCL replaces the signal stack, which the sanitizer then fails to free.
    UBSAN_OPTIONS=print_stacktrace=1
    LSAN_OPTIONS=suppressions=${suppressions}/leak.supp:print_suppressions=0
    TSAN_OPTIONS=suppressions=${suppressions}/thread.supp:ignore_noninstrumented_modules=1:halt_on_error=1)
