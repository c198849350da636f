# find_package(warpcall) gives these targets:
#   warpcall::device             the CUDA headers
#   warpcall::cufile             cuFile and hipFile, beside a GPU's toolkit
#   warpcall::stand-in           the same and the runtime calls around them, with no GPU or toolkit
#   warpcall::rpc-server         LLVM 19's RPC server interface
#   warpcall::rpc-server-static  the same as an archive, if this installation has it
#   warpcall::warpcall           the command, if this installation has it

if(TARGET warpcall::device)
  return()
endif()
get_filename_component(_warpcall_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

function(_warpcall_import name kind file headers needs)
  if(EXISTS "${_warpcall_prefix}/${file}")
    add_library(warpcall::${name} ${kind} IMPORTED)
    set_target_properties(warpcall::${name} PROPERTIES
      IMPORTED_LOCATION "${_warpcall_prefix}/${file}"
      INTERFACE_INCLUDE_DIRECTORIES "${_warpcall_prefix}/${headers}"
      INTERFACE_LINK_LIBRARIES "${needs}")
  endif()
endfunction()

add_library(warpcall::device INTERFACE IMPORTED)
set_target_properties(warpcall::device PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_warpcall_prefix}/include")

_warpcall_import(cufile SHARED lib/libcufile.so.0 include "")
_warpcall_import(stand-in SHARED stand-in/lib/libcufile.so.0 stand-in/include
  "${_warpcall_prefix}/stand-in/lib/libwarpcall_stand_in.so")
_warpcall_import(rpc-server SHARED llvm/shared/libllvmlibc_rpc_server.so llvm/include "")
_warpcall_import(rpc-server-static STATIC llvm/lib/libllvmlibc_rpc_server.a llvm/include
  "m;dl;pthread")

if(EXISTS "${_warpcall_prefix}/bin/warpcall")
  add_executable(warpcall::warpcall IMPORTED)
  set_target_properties(warpcall::warpcall PROPERTIES
    IMPORTED_LOCATION "${_warpcall_prefix}/bin/warpcall")
endif()
unset(_warpcall_prefix)
