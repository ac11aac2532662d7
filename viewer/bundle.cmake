# Usage: cmake -D OUTPUT=FILE -P bundle.cmake
# Joins the viewer into one page, up to where its data goes. Each module gets a scope of its own.
# Modules must import as `import { a, b } from './name.js';`, export declarations, and form no cycle.

# Appends the module to `script`, after those that it imports.
function(add_module name)
  if(NOT script MATCHES "const module_${name} =")
    file(READ ${CMAKE_CURRENT_LIST_DIR}/${name}.js text)
    set(import "import ({[^}]*}) from '\\./([a-z_]+)\\.js'")
    string(REGEX MATCHALL "\n${import}" imports "${text}")
    foreach(statement ${imports})
      string(REGEX MATCH "${import}" statement "${statement}")
      add_module(${CMAKE_MATCH_2})
    endforeach()
    string(REGEX MATCHALL "\nexport (async function|function|class|const) [A-Za-z0-9_]+" exports
           "${text}")
    list(TRANSFORM exports REPLACE "^.* " "")
    list(JOIN exports ", " exports)
    string(REGEX REPLACE "\n${import}" "\nconst \\1 = module_\\2" text "${text}")
    string(REPLACE "\nexport " "\n" text "${text}")
    set(script "${script}const module_${name} = (() => {\n${text}return { ${exports} };\n})();\n"
        PARENT_SCOPE)
  endif()
endfunction()

# The text's SHA-256 in base 64, as a Content-Security-Policy names it.
function(policy_hash text result)
  set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 twelve_bits)
    foreach(part ">> 6" "& 63")
      math(EXPR value "0x${twelve_bits} ${part}")
      string(SUBSTRING ${digits} ${value} 1 digit)
      string(APPEND encoded ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${result} "sha256-${encoded}=" PARENT_SCOPE)
endfunction()

cmake_policy(VERSION 3.21)
set(script "")
add_module(main)
file(READ ${CMAKE_CURRENT_LIST_DIR}/style.css style)
policy_hash("${script}" script_hash)
policy_hash("${style}" style_hash)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
foreach(name script_hash style_hash style script)
  string(REPLACE "@${name}@" "${${name}}" page "${page}")
endforeach()
file(WRITE ${OUTPUT} "${page}")
