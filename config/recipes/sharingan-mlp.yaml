extends: sharingan-graph
description: Sharingan, with social decoders on its frozen tokens.
trains: social_mlp
