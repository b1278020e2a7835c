# gaze_node on ROS 2 Jazzy, with NVIDIA's own torch and TensorRT. docs/jetson.md has the commands.
ARG BASE=nvcr.io/nvidia/pytorch:25.08-py3
FROM ${BASE}
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

ARG ROS_APT=https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.2.0/ros2-apt-source_1.2.0.noble_all.deb
ARG DEBIAN_FRONTEND=noninteractive
RUN curl -fsSL -o /tmp/ros.deb "${ROS_APT}" && dpkg -i /tmp/ros.deb && apt-get update \
 && apt-get install -y --no-install-recommends \
      ros-jazzy-ros-base ros-jazzy-vision-msgs python3-colcon-common-extensions python3-venv \
 && rm -rf /tmp/ros.deb /var/lib/apt/lists/*

# The venv sees the image's torch and TensorRT. Jazzy's messages are built against NumPy 1.
COPY requirements/runtime.txt /tmp/
RUN python3 -m venv --system-site-packages /opt/venv \
 && PIP_CONSTRAINT='' /opt/venv/bin/pip install --no-cache-dir \
      "numpy<2" "opencv-python-headless<4.12" "setuptools<80" -r /tmp/runtime.txt

WORKDIR /workspace
COPY . src/gaze_perception
RUN ln -s gaze_perception/gaze_msgs src/gaze_msgs \
 && source /opt/ros/jazzy/setup.bash && /opt/venv/bin/python -m colcon build

ENV GAZE_CACHE=/cache
VOLUME /cache
ENTRYPOINT ["/bin/bash", "-c", "source /workspace/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "gaze_perception", "gaze.launch.py"]
