# A reception robot with a tablet on its chest, in a lobby with a television.
regions:
  tablet: {frame: base_link, center: [0.1, 0, 1.0], size: [0.02, 0.3, 0.2]}
  television: {frame: map, center: [4.0, 1.5, 1.7], size: [0.1, 1.3, 0.8], ignore_people: true}
