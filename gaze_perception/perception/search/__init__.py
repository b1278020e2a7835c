"""Where the networks look: crops, tiles and the views of a panorama."""
