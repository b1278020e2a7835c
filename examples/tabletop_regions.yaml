# Two bins on a table in front of an arm. They are in base_link, but no part of the robot.
regions:
  left bin: {frame: base_link, center: [0.6, 0.3, 0.05], size: [0.3, 0.2, 0.1], robot: false}
  right bin: {frame: base_link, center: [0.6, -0.3, 0.05], size: [0.3, 0.2, 0.1], robot: false}
