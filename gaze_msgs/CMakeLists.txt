cmake_minimum_required(VERSION 3.14)
project(gaze_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/AttentionEvent.msg
  msg/AttentionState.msg
  msg/Box.msg
  msg/Cues.msg
  msg/CuesArray.msg
  msg/EgoGaze.msg
  msg/Engagement.msg
  msg/EngagementArray.msg
  msg/Eyes.msg
  msg/EyesArray.msg
  msg/Gaze.msg
  msg/GazeArray.msg
  msg/Head.msg
  msg/HeadArray.msg
  msg/ModalityWeights.msg
  msg/Object.msg
  msg/ObjectArray.msg
  msg/Ray.msg
  msg/RayArray.msg
  msg/SocialRelation.msg
  msg/SocialRelationArray.msg
  msg/SocialScores.msg
  msg/Vector2.msg
  msg/Voice.msg
  msg/WorldGaze.msg
  msg/WorldGazeArray.msg
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
