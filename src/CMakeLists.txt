cmake_minimum_required(VERSION 3.20)
project(aisle NONE)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

# The Python package is not copied here: it comes from the project's environment, so there is never a stale twin.
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/.." ABSOLUTE)
install(DIRECTORY "${root}/launch" DESTINATION share/${PROJECT_NAME} FILES_MATCHING PATTERN "*.launch.py")
install(DIRECTORY "${root}/config" DESTINATION share/${PROJECT_NAME})
ament_python_install_module("${root}/launch/aisle_launch.py")
ament_index_register_resource(aisle_checkout CONTENT "${root}")

if(BUILD_TESTING)
  set(results "${AMENT_TEST_RESULTS_DIR}/${PROJECT_NAME}/pytest.xunit.xml")
  ament_add_test(pytest
    COMMAND python3 -m pytest "--junit-xml=${results}"
    RESULT_FILE "${results}"
    WORKING_DIRECTORY "${root}"
    TIMEOUT 1800)
endif()

ament_package()
