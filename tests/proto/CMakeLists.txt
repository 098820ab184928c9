add_cmocka_test(proto_ring SOURCES ring.c LIBRARIES proto Threads::Threads)
add_cmocka_test(proto_fast_codec SOURCES fast_codec.c LIBRARIES proto)
add_cmocka_test(proto_unpacking SOURCES unpacking.c LIBRARIES proto)

label_suites(threads proto_ring)
