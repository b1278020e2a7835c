"""Starts gaze_node on a camera's topic, and RViz, overlay_node and hri_node if asked.

The nodes select their own Fast DDS profile, in gaze_perception.ros.dds_profile.
"""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from gaze_perception.config.ros_parameters import check_launch_arguments

CONFIG_DIRECTORY = Path(get_package_share_directory("gaze_perception")) / "config"

ARGUMENTS = {
    "image": ("image", "The camera's Image or CompressedImage topic."),
    "camera_info": ("camera_info", "The camera's CameraInfo topic; optional."),
    "heads": ("heads", "A gaze_msgs/HeadArray topic from your own detector; optional."),
    "depth": ("depth", "A depth image topic; optional."),
    "objects": ("objects", "A detector's ObjectArray or Detection2DArray topic; optional."),
    "audio": ("audio", "A microphone's topic, for active speaker detection; optional."),
    "imu": ("imu", "The topic of an IMU rigidly attached to the camera; optional."),
    "namespace": ("", "The namespace of the node and of its topics."),
    "params_file": (str(CONFIG_DIRECTORY / "gaze.yaml"), "The node's parameters."),
    "log_level": ("info", "debug, info, warn, error or fatal."),
    "overlay": ("false", "Also start overlay_node."),
    "hri": ("false", "Also start hri_node, for ROS4HRI."),
    "rviz": ("false", "Also open RViz."),
    "rviz_frame": ("", "RViz's fixed frame; by default target_frame, or the image's frame."),
}
TOPICS = ("image", "camera_info", "heads", "depth", "objects", "audio", "imu")
# Each of these overrides params_file only when it is given.
PARAMETERS = {
    "model": (str, "auto, a name from `gaze models list`, or the path of a card."),
    "weights": (str, "A local file in place of the weights on the model's card."),
    "detector": (str, "Head detector: auto, a built-in name or the path of a model card."),
    "head_model": (
        str,
        "Gaze from head crops: auto, a name, a card, or none.",
    ),
    "eye_model": (str, "Head pose and eyes of near faces: auto, a name, a card, or none."),
    "object_model": (str, "Object detector: a name such as detr, a card, or none."),
    "depth_model": (
        str,
        "Depth estimator: auto, a name, a card, or camera for measured depth only.",
    ),
    "pose_model": (
        str,
        "Pose estimator, for a model that reads skeletons: a name, a card, or none.",
    ),
    "cues": (str, "Comma-separated cues to score for each person."),
    "cue_model": (str, "Cue model: auto, a built-in name or the path of a model card."),
    "privacy": (bool, "Keep camera pixels out of every topic that these nodes publish."),
    "backend": (str, "auto, tensorrt, cuda, openvino or torch."),
    "regions": (str, "A YAML file of named regions that people may look at."),
    "target_frame": (str, "A tf frame in which gaze/world and the markers are published."),
    "rotation": (int, "Degrees clockwise that turn the image upright: 0, 90, 180 or 270."),
    "encoding": (str, "Overrides the encoding that raw images declare."),
    "crop": (list[float], "The part of the image to use, such as [0.0, 0.0, 0.5, 1.0]."),
    "panorama": (str, "auto, none, wide or 360."),
    "min_head_size": (int, "The smallest head to search for, in pixels; 0 is automatic."),
    "microphones": (str, "A YAML file of a microphone array's geometry."),
    "ego": (bool, "Also publish gaze/ego: where the camera's wearer looks."),
    "ego_model": (str, "Egocentric gaze model: a built-in name or the path of a model card."),
    "ego_weights": (str, "A local file in place of the weights on ego_model's card."),
    "every_frame": (bool, "Queue frames instead of taking the newest, for a played bag."),
    "use_sim_time": (bool, "Follow /clock."),
    "autostart": (bool, "Configure and activate without a lifecycle manager."),
}


def create_nodes(context: LaunchContext) -> list[Node]:
    """Return the nodes that the launch arguments select.

    Raises:
        GazeError: An argument is a misspelled setting.
        FileNotFoundError: `params_file` does not exist.
    """
    arguments = context.launch_configurations
    check_launch_arguments(arguments)
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=value_type)
        for name, (value_type, _) in PARAMETERS.items()
        if arguments[name]
    }
    params_file = Path(arguments["params_file"]).expanduser()
    if not params_file.is_file():  # launch_ros would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    gaze_node = Node(
        package="gaze_perception",
        executable="gaze_node",
        name="gaze_node",
        namespace=arguments["namespace"],
        parameters=[params_file, overrides],
        remappings=[(topic, arguments[topic]) for topic in TOPICS],
        ros_arguments=["--log-level", arguments["log_level"]],
        output="screen",
    )
    clock_parameters = {name: value for name, value in overrides.items() if name == "use_sim_time"}
    optional_nodes = [
        Node(
            package="gaze_perception",
            executable=f"{name}_node",
            namespace=arguments["namespace"],
            parameters=[clock_parameters],
            remappings=[("image", arguments["image"])],
            output="screen",
            condition=IfCondition(arguments[name]),
        )
        for name in ("overlay", "hri")
    ]
    fixed_frame = arguments["rviz_frame"] or arguments["target_frame"]
    layout = "gaze_world.rviz" if arguments["target_frame"] else "gaze.rviz"
    rviz = Node(
        package="rviz2" if fixed_frame else "gaze_perception",
        executable="rviz2" if fixed_frame else "rviz_launcher",
        namespace=arguments["namespace"],
        arguments=[
            "-d",
            str(CONFIG_DIRECTORY / layout),
            *(["-f", fixed_frame] if fixed_frame else []),
        ],
        parameters=[clock_parameters],
        remappings=[("image", arguments["image"])],
        output="screen",
        condition=IfCondition(arguments["rviz"]),
    )
    return [gaze_node, *optional_nodes, rviz]


def generate_launch_description() -> LaunchDescription:
    declared = ARGUMENTS | {
        name: ("", description) for name, (_, description) in PARAMETERS.items()
    }
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in declared.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=create_nodes)])
