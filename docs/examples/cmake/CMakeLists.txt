cmake_minimum_required(VERSION 3.20)
project(example C)
enable_testing()

find_package(warpcall 0.1 REQUIRED)

# A cuFile program, tested with no GPU under reordered and shortened transfers.
add_executable(read read.c)
target_link_libraries(read PRIVATE warpcall::stand-in)
add_test(NAME read COMMAND warpcall::warpcall storage -- $<TARGET_FILE:read>)

# A loader on LLVM's RPC interface, with either library.
foreach(library rpc-server rpc-server-static)
  add_executable(${library} serve.c)
  target_link_libraries(${library} PRIVATE warpcall::${library})
  add_test(NAME ${library} COMMAND ${library})
endforeach()
