tractate_find(gmpxx gmpxx.h gmpxx)
tractate_add_program(exact-marginals SOURCES exact_marginals.cpp
                 USES tractate::language tractate::gmpxx nlohmann_json::nlohmann_json)
tractate_add_program(tensor-side SOURCES tensor_side.cpp
                 USES tractate::tensor_exact nlohmann_json::nlohmann_json)
tractate_add_program(divergences SOURCES divergences.cpp
                 USES tractate::language nlohmann_json::nlohmann_json)
tractate_add_program(argmax-side SOURCES argmax_side.cpp
                 USES tractate::expressiveness nlohmann_json::nlohmann_json)
tractate_add_program(dpp-side SOURCES dpp_side.cpp USES tractate::dpp)
tractate_add_program(generating-marginals SOURCES generating_marginals.cpp USES tractate::dpp)
tractate_add_program(calls-side SOURCES calls_side.cpp USES tractate::language)
tractate_add_program(query-side SOURCES query_side.cpp USES tractate::language)
