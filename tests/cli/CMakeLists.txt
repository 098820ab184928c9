foreach(suite reduce histogram files formats streaming names status usage outside_data surroundings)
    add_pytest(cli_${suite} test_${suite}.py)
endforeach()
