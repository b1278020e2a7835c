format: 1
name: zoedepth
description: ZoeDepth with its indoor head. Its depth is correct up to scale, so it is the default
  depth_model of fov3d.
architecture: zoedepth
weights:
  file: zoedepth-nyu-kitti.safetensors
  url: https://huggingface.co/Intel/zoedepth-nyu-kitti/resolve/f364d4c7936e91f465abba182208dd68142bf0ca/model.safetensors
  sha256: c5494fa0938f18d71e215e245472470c3aefebd7b434abd89750e5ae4008e2dc
  licence: MIT
config:
  file: zoedepth-nyu-kitti.json
  url: https://huggingface.co/Intel/zoedepth-nyu-kitti/resolve/f364d4c7936e91f465abba182208dd68142bf0ca/config.json
  sha256: 58494c160c520023c4d5bdeebb3b2d035e37e48cc81225580f49fcb06e175913
inputs:
  scene_size: 384
terms: Its weights are by Bhat et al. at Intel and KAUST, under the MIT licence.
commercial_use: true
trained_on: MiDaS's relative depth datasets, then NYU Depth v2 and KITTI.
