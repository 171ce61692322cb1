# Builds with the sanitizers that KERF_SANITIZE lists, as the presets `address` and `thread` do. Any report is fatal.
add_compile_options(-O1 -fsanitize=${KERF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${KERF_SANITIZE})
