# Default parameters. Copy this file and pass it as params_file; see docs/node.md for each one.
/**/gaze_node:
  ros__parameters:
    model: auto
    weights: ""
    detector: auto
    head_model: auto
    eye_model: auto
    object_model: none
    depth_model: auto
    pose_model: vitpose
    backend: auto
    precision: auto
    threads: 0
    regions: ""
    target_frame: ""
    rotation: 0
    encoding: ""
    crop: [0.0, 0.0, 1.0, 1.0]
    panorama: auto
    audio_rate: 16000
    audio_channels: 1
    audio_encoding: s16le
    microphones: ""
    imu_rotation: [0.0, 0.0, 0.0]
    ego: false
    ego_model: ego-prior
    ego_weights: ""
    cues: ""
    cue_model: auto
    privacy: false
    autostart: true
    every_frame: false

    # Dynamic parameters: these can also be set while the node is active.
    cue_period: 1.0
    object_period: 1.0
    object_threshold: 0.5
    min_head_size: 0
    head_threshold: 0.5
    in_frame_threshold: 0.5
    eye_contact_threshold: 0.5
    relation_threshold: 0.2
    shared_attention_threshold: 0.5
    engagement_distance: 2.5
    require_liveness: true
    event_start_delay: 0.3
    event_end_delay: 0.8
    max_people: 64
    track_timeout: 2.0
    smoothing: true
