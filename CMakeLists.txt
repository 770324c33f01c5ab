cmake_minimum_required(VERSION 3.20)
project(focal_ros)

set(message_packages builtin_interfaces geometry_msgs sensor_msgs std_msgs vision_msgs)
foreach(package ament_cmake rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})
# CMake refuses to export numpy's include folder when the virtual environment is inside this tree.
set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

# rosidl installs the Python package and its __init__.py; the other modules join it there.
ament_get_python_install_dir(python_folder)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  focal_ros/*.py focal_ros/*.html focal_ros/*.safetensors focal_ros/*.xml focal_ros/*.yaml)
list(REMOVE_ITEM modules focal_ros/__init__.py)
foreach(module ${modules})
  get_filename_component(folder ${module} DIRECTORY)
  install(FILES ${module} DESTINATION ${python_folder}/${folder})
endforeach()

function(install_executable name module)
  # With --symlink-install this file is itself what runs, so it needs the permissions.
  configure_file(cmake/executable.in executables/${name} @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/executables/${name} DESTINATION lib/${PROJECT_NAME})
endfunction()

install_executable(focal focal_ros.cli.main)
foreach(node active_vision canonicalizer)
  install_executable(${node} focal_ros.nodes.${node}.node)
endforeach()
install_executable(splat_camera focal_ros.nodes.sim.splat_camera)
install_executable(viewpoint focal_ros.nodes.viewpoint)
file(GLOB examples CONFIGURE_DEPENDS examples/*.py)
foreach(example ${examples})
  get_filename_component(name ${example} NAME_WE)
  install(PROGRAMS ${example} DESTINATION lib/${PROJECT_NAME} RENAME ${name})
endforeach()

install(DIRECTORY config launch sim DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
