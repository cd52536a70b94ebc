executable('bare_library', 'bare_library.cpp', dependencies: [nettle, gmp, sodium])
