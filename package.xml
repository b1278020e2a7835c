<?xml version="1.0"?>
<package format="3">
  <name>gaze_perception</name>
  <version>0.1.0</version>
  <description>Tells a robot where people look, and who looks at it.</description>
  <maintainer email="maintainers@gaze-perception.invalid">gaze_perception maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <license file="models/LICENSE">Non-commercial research only (the built-in weights)</license>

  <!-- The Python libraries are in requirements/, since rosdep lacks most of them. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>gaze_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>message_filters</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- Optional, and so not listed: hri_msgs for hri_node, and vision_msgs for objects. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
